package pinchbench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/formats/internal/judge"
	"github.com/galley/galley/engine/internal/formats/internal/taskfile"
	"github.com/galley/galley/engine/internal/formats/internal/workspace"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
)

// The ways to grade a task.
const (
	automated = "automated"
	judged    = "llm_judge"
	hybrid    = "hybrid"
)

type definition struct {
	folder taskfile.Folder
	file   string
	// judge is nil if the user named none.
	judge *judge.Judge

	grading string
	// checksWeight is the share of a hybrid score that the checks give.
	checksWeight float64
	prompts      []string
	// restarts are as in [task.Brief].
	restarts []int
	// files have no FS yet: one with a Source comes from the assets.
	files    []workspace.File
	sections map[string]string
}

func (t *definition) load(verifierTimeout plan.Seconds) formats.Entry {
	id := strings.TrimSuffix(t.file, ".md")
	front, body, err := t.folder.Markdown(t.file)
	if err != nil {
		return formats.Entry{ID: id, Err: err}
	}
	front.Ignore("name", "category", "multi_session")
	id = cmp.Or(front.String("id"), id)
	t.sections = sections(body)
	t.grading = cmp.Or(front.OneOf("grading_type", automated, judged, hybrid), automated)
	weights := front.Table("grading_weights")
	checks, judgement := weights.Number(automated, 0.5), weights.Number(judged, 0.5)
	if t.checksWeight = 0.5; checks+judgement > 0 {
		t.checksWeight = checks / (checks + judgement)
	}
	for i, session := range front.Tables("sessions", "prompt") {
		session.Ignore("id")
		if session.Bool("new_session", false) && i > 0 {
			t.restarts = append(t.restarts, i)
		}
		t.prompts = append(t.prompts, strings.TrimSpace(session.Required("prompt")))
	}
	if t.prompts == nil {
		t.prompts = []string{t.sections["Prompt"]}
	}
	for _, file := range front.Tables("workspace_files", "") {
		if file.Get("source") != nil {
			t.files = append(t.files, workspace.File{Name: localPath(file, "dest"), Source: localPath(file, "source")})
		} else {
			t.files = append(t.files, workspace.File{Name: localPath(file, "path"), Content: file.String("content")})
		}
	}
	var draft plan.Draft
	front.Set(&draft, "timeout_seconds", "timeouts", "agent_s")
	if err := front.Err(); err != nil {
		return formats.Entry{ID: id, Err: err}
	}
	warnings := front.Warnings()
	return formats.Entry{ID: id, Warnings: warnings, Fresh: true, Task: t, Facts: &plan.Task{
		ID: id, Metadata: front.Values(),
		Timeouts: plan.Timeouts{Agent: cmp.Or(draft.Plan().Timeouts.Agent, 120), Verifier: verifierTimeout},
	}}
}

func localPath(table *taskfile.Table, key string) string {
	name := table.Required(key)
	if name != "" && (!filepath.IsLocal(name) || path.Clean(name) == ".") {
		table.Failf(key, "%.200q is not a relative path that stays inside its folder", name)
	}
	return path.Clean(name)
}

var heading = regexp.MustCompile(`(?m)^##[ \t]+(.+)$`)

// sections splits Markdown at its second-level headings, those inside code too, as PinchBench does.
func sections(body string) map[string]string {
	texts, found := heading.Split(body, -1), map[string]string{}
	for i, match := range heading.FindAllStringSubmatch(body, -1) {
		found[strings.TrimSpace(match[1])] = strings.TrimSpace(texts[i+1])
	}
	return found
}

var pythonBlock = regexp.MustCompile("(?s)```python\\s*(.*?)\\s*```")

// checks returns the code that defines grade(transcript, workspace).
func (t *definition) checks() string {
	if match := pythonBlock.FindStringSubmatch(t.sections["Automated Checks"]); match != nil {
		return match[1]
	}
	return ""
}

func (t *definition) rubric() string {
	return cmp.Or(t.sections["LLM Judge Rubric"], t.sections["Grading Criteria"])
}

func (t *definition) Supports(s task.Setting) error { return workspace.Supports(s) }

func (t *definition) Step(_ context.Context, s task.Setting) (task.Step, error) {
	switch name := t.folder.Name(t.file); {
	case t.prompts[0] == "":
		return nil, fmt.Errorf(`%s has no "## Prompt" section`, name)
	case t.grading != judged && t.checks() == "":
		return nil, fmt.Errorf(`%s has no Python block under "## Automated Checks"`, name)
	case t.grading != automated && t.rubric() == "":
		return nil, fmt.Errorf(`%s has no "## LLM Judge Rubric" or "## Grading Criteria" section`, name)
	case t.grading != automated && t.judge != nil:
		if err := t.judge.Ready(s.Secret); err != nil {
			return nil, err
		}
	}
	if _, _, err := t.workspaceFiles(); err != nil {
		return nil, err
	}
	prompts := slices.Clone(t.prompts)
	if dir := workspace.Dir(s.Plan); dir != s.Plan.Dir() {
		for _, first := range append([]int{0}, t.restarts...) {
			prompts[first] += fmt.Sprintf("\n\nYour workspace is %s. Read and write the task's files there.", dir)
		}
	}
	brief := task.Brief{
		Prompts: prompts, Restarts: t.restarts,
		Solution: task.Solution{Err: errors.New("PinchBench's tasks have no reference solution")},
	}
	return &step{definition: t, Setting: s, brief: brief}, nil
}

// workspaceFiles returns the task's files, once it has seen that their assets exist, and the folder of those assets,
// which lies beside that of the tasks.
func (t *definition) workspaceFiles() (files []workspace.File, assets taskfile.Folder, err error) {
	files = slices.Clone(t.files)
	for i, file := range files {
		if file.Source == "" {
			continue
		}
		if assets.FS == nil {
			if assets, err = taskfile.Open(t.folder.Name("..")); err != nil {
				return nil, assets, err
			}
			assets = assets.Sub("assets")
		}
		if info, err := fs.Stat(assets.FS, file.Source); err != nil || info.IsDir() {
			return nil, assets, fmt.Errorf("%s needs the file %s", t.folder.Name(t.file), assets.Name(file.Source))
		}
		files[i].FS = assets.FS
	}
	return files, assets, nil
}

func (t *definition) Digest() (string, error) {
	files, assets, err := t.workspaceFiles()
	if err != nil {
		return "", err
	}
	var sources []string
	for _, file := range files {
		if file.Source != "" {
			sources = append(sources, file.Source)
		}
	}
	own, ownErr := t.folder.Digest(t.file)
	theirs, err := assets.Digest(sources...)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(own+theirs))), cmp.Or(ownErr, err)
}
