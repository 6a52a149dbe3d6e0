package harbor

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/formats/internal/taskfile"
	"github.com/galley/galley/engine/plan"
)

// The two files that can hold a task's settings.
const (
	tomlFile     = "task.toml"
	markdownFile = "task.md"
)

// loadPath loads one task, all the tasks under a folder, or those of a repository that keeps them in tasks/.
func (f family) loadPath(ctx context.Context, path string) ([]formats.Entry, error) {
	if name := filepath.Base(path); name == tomlFile || name == markdownFile {
		path = filepath.Dir(path)
	}
	folder, err := taskfile.Open(path)
	if err != nil {
		return nil, err
	}
	if (place{Folder: folder}).isTask() {
		return []formats.Entry{f.loadTask(folder, "")}, nil
	}
	entries, err := f.loadAll(ctx, folder)
	if len(entries) == 0 && err == nil {
		err = fmt.Errorf("%s holds no tasks: want a folder with a %s, or one that has such folders inside", path, tomlFile)
	}
	return entries, err
}

func (f family) loadAll(ctx context.Context, root taskfile.Folder) ([]formats.Entry, error) {
	places, err := findTasks(ctx, root)
	if err != nil {
		return nil, err
	}
	var warnings []string
	if root.Has("tasks") && (len(places) == 0 || places[0].nested()) {
		inside, err := findTasks(ctx, root.Sub("tasks"))
		if err != nil {
			return nil, err
		}
		if len(inside) > 0 {
			places, warnings = inside, f.leftOut(places, inside)
		}
	}

	namesakes := map[string]int{}
	for _, p := range places {
		namesakes[path.Base(p.name)]++
	}
	slices.SortFunc(places, func(a, b place) int {
		return slices.Compare(strings.Split(a.name, "/"), strings.Split(b.name, "/"))
	})
	var entries []formats.Entry
	owners := map[string]string{}
	for _, p := range places {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		id := path.Base(p.name)
		if namesakes[id] > 1 {
			id = p.name
		}
		entry := formats.Entry{ID: id, Err: p.err}
		if p.err == nil {
			entry = f.loadTask(p.Folder, id)
		}
		if owner, taken := owners[entry.ID]; taken && p.err == nil {
			entry = formats.Entry{ID: id, Err: fmt.Errorf("%s: the name %q is also that of %s: change one",
				p.Name(tomlFile), entry.ID, owner)}
		}
		owners[entry.ID] = p.Path
		entry.Warnings = append(entry.Warnings, warnings...)
		entries = append(entries, entry)
	}
	return entries, nil
}

// leftOut warns of the tasks that a repository has outside its tasks/. Those of a published benchmark are known to be
// no part of it.
func (f family) leftOut(all, kept []place) []string {
	isKept := map[string]bool{}
	for _, p := range kept {
		isKept[p.resolved] = true
	}
	others := slices.DeleteFunc(all, func(p place) bool { return p.err != nil || isKept[p.resolved] })
	if len(others) == 0 || !f.declaredNames {
		return nil
	}
	return []string{fmt.Sprintf("only the tasks in tasks/ are read, and not the %d outside it, such as %s: "+
		"give their folder as --path", len(others), others[0].Path)}
}

// loadTask names the task id, or by its folder if that is empty, unless it declares a name.
func (f family) loadTask(folder taskfile.Folder, id string) formats.Entry {
	dir, err := filepath.Abs(folder.Path)
	id = cmp.Or(id, filepath.Base(dir))
	if err != nil {
		return formats.Entry{ID: id, Err: err}
	}
	t := &definition{
		folder: folder, layout: f.layoutOf(folder), checkout: f.checkout, hostVariable: f.hostVariable,
		rewardKey: f.rewardKey, rewardRange: f.rewardRange, testsCopied: f.testsCopied,
	}
	warnings, err := t.readSettings()
	if err != nil {
		return formats.Entry{ID: id, Err: err}
	}
	if f.declaredNames {
		id = cmp.Or(t.name, id)
	}
	entry := f.entryOf(t, id, dir)
	entry.Warnings = warnings
	for _, step := range t.steps {
		entry.Steps = append(entry.Steps, formats.Step{Name: path.Base(step.stage.dir), Entry: f.entryOf(step, id, dir)})
		entry.Fresh, entry.Combine = entry.Fresh || step.separate, t.combine
	}
	return entry
}

// entryOf completes the facts of a task, or of one of its steps.
func (f family) entryOf(t *definition, id, dir string) formats.Entry {
	t.facts.ID = id
	timeouts := &t.facts.Timeouts
	if f.skillsBench {
		timeouts.Verifier = cmp.Or(timeouts.Verifier, 900)
		timeouts.Agent = cmp.Or(timeouts.Agent, timeouts.Verifier)
		t.facts.Metadata = t.facts.Metadata.Merge(plan.Params{"data_version": cmp.Or(f.dataVersion, t.layout.version)})
		t.bundledSkills = t.folder.Has(skillsFolder)
	}
	timeouts.Verifier = cmp.Or(timeouts.Verifier, 600)
	return formats.Entry{ID: id, Facts: &t.facts, Dir: dir, Fresh: t.separate, Task: t}
}

// layout is where a task keeps its parts.
type layout struct {
	// version is SkillsBench's name for the layout.
	version  string
	settings string
	// tests is also the folder's name at the root of the sandbox.
	tests, solution string
}

func (f family) layoutOf(folder taskfile.Folder) layout {
	l := layout{version: "1.0", settings: tomlFile, tests: "tests", solution: "solution"}
	preferMarkdown := f.skillsBench && !strings.HasPrefix(f.dataVersion, "1.0")
	if !folder.Has(markdownFile) || folder.Has(tomlFile) && !preferMarkdown {
		return l
	}
	l.version, l.settings = "1.1", markdownFile
	if folder.Has("verifier") || !folder.Has("tests") {
		l.tests = "verifier"
	}
	if folder.Has("oracle") || !folder.Has("solution") {
		l.solution = "oracle"
	}
	return l
}
