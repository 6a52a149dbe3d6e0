package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/plandiff"
	"github.com/galley/galley/engine/results"
)

// Difference is something other than its score in which Run differs from Against.
type Difference struct {
	Run     string `json:"run"`
	Against string `json:"against"`
	// Kind is request, version, recipe, tasks, history, image or plan, and What names the part.
	Kind string `json:"kind"`
	What string `json:"what"`
	// Old is Against's value and New is Run's, nil for unset.
	Old any `json:"old"`
	New any `json:"new"`
	// Tasks are those that it concerns, unless it concerns the whole run.
	Tasks []string `json:"tasks,omitempty"`

	// lines say it to a person. Where many are alike, one has the lines of them all.
	lines []string
}

// differ finds what differs between two runs.
type differ struct {
	a, b   *Run
	shared []string
	found  []Difference
}

func (c *Comparison) findDifferences(a, b *Run) {
	d := &differ{a: a, b: b, shared: a.sharedWith(b)}
	d.requests()
	d.versions()
	d.recipes()
	d.tasks()
	d.images()
	if err := d.plans(); err != nil {
		c.warn("the plans were not compared: %v", err)
	}
	c.Differences = append(c.Differences, d.found...)
}

func (d *differ) add(kind, what string, was, now any, tasks []string, lines ...string) {
	d.found = append(d.found, Difference{d.b.Name, d.a.Name, kind, what, was, now, tasks, lines})
}

func (d *differ) value(kind, what string, was, now any) {
	if plan.Show(was) != plan.Show(now) {
		d.add(kind, what, was, now, nil, fmt.Sprintf("%s: %s, then %s", what, show(was), show(now)))
	}
}

func show(v any) string {
	if list, isList := v.([]string); isList {
		v = strings.Join(list, ", ")
	}
	text := cmp.Or(results.Text(v), "none")
	if start := fmt.Sprintf("%.200s", text); start != text {
		return start + "…"
	}
	return text
}

// each compares the distinct values that the two runs have of something.
func (d *differ) each(kind, what string, valuesOf func(*Run) []string) {
	distinct := func(run *Run) []string {
		values := slices.DeleteFunc(slices.Clone(valuesOf(run)), func(v string) bool { return v == "" })
		return append([]string{}, slices.Compact(slices.Sorted(slices.Values(values)))...)
	}
	d.value(kind, what, distinct(d.a), distinct(d.b))
}

func ofFolders(valueOf func(results.Run) string) func(*Run) []string {
	return func(run *Run) (values []string) {
		for _, f := range run.folders {
			values = append(values, valueOf(f.Run))
		}
		return values
	}
}

func (d *differ) requests() {
	a, b := d.a.folders[0].Run, d.b.folders[0].Run
	a.Request.Environment.ID, b.Request.Environment.ID = d.a.Provider, d.b.Provider
	if d.shared != nil { // their plans tell what came of these, field by field
		a.Request.Environment.Params, b.Request.Environment.Params, a.Request.Defaults, b.Request.Defaults = nil, nil, nil, nil
	}
	for _, change := range results.RequestChanges(a, b) {
		d.value("request", change.What, change.Old, change.New)
	}
	d.each("request", "model endpoint", ofFolders(func(run results.Run) string { return run.Endpoint }))
	if x, y := a.Settings, b.Settings; x != nil && y != nil {
		d.value("request", "--no-gateway", x.NoGateway, y.NoGateway)
	}
	d.each("history", "regraded from", ofFolders(func(run results.Run) string { return run.RegradedFrom }))
	d.value("history", "attempts replaced with --rerun", d.a.summary.Replaced, d.b.summary.Replaced)
	d.each("history", "tasks excluded after the run began", func(run *Run) []string { return run.summary.Excluded })
}

func (d *differ) versions() {
	d.each("version", "galley", ofFolders(func(run results.Run) string { return run.Galley }))
	if d.a.Total == d.a.Pending || d.b.Total == d.b.Pending { // the rest is known only from results
		return
	}
	d.each("version", "agent version", func(run *Run) (versions []string) {
		for _, a := range run.summary.Attempts {
			versions = append(versions, a.AgentVersion)
		}
		return versions
	})
	d.each("version", "served models", func(run *Run) []string { return run.summary.ServedModels })
}

func (d *differ) recipes() {
	var names []string
	for _, p := range slices.Concat(d.a.folders[0].Run.Recipes, d.b.folders[0].Run.Recipes) {
		if !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
		}
	}
	for _, name := range names {
		was, now := d.a.recipeDigest(name), d.b.recipeDigest(name)
		if was != now {
			d.add("recipe", name, unset(was), unset(now), nil, fmt.Sprintf("recipe package %s: %s, then %s", name, brief(was), brief(now)))
		}
	}
}

func (r *Run) recipeDigest(name string) string {
	var digests []string
	for _, p := range r.folders[0].Run.Recipes {
		if p.Name == name {
			digests = append(digests, p.Digest)
		}
	}
	return strings.Join(digests, " ")
}

func unset(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// brief gives enough of a digest to tell it from another.
func brief(digest string) string { return fmt.Sprintf("%.19s", cmp.Or(digest, "none")) }

const otherContent = "whose content differs"

// Edited returns the tasks whose content differs between the two runs of a pair.
func (c *Comparison) Edited() []string {
	for _, d := range c.Differences {
		if d.What == otherContent {
			return d.Tasks
		}
	}
	return nil
}

func (d *differ) tasks() {
	shared := map[string]bool{}
	var changed, predicted []string
	for _, id := range d.shared {
		shared[id] = true
		if was, now := d.a.digests[id], d.b.digests[id]; was != now && was != "" && now != "" {
			changed = append(changed, id)
		}
		if was, now := d.a.predictions[id], d.b.predictions[id]; was != now && d.a.Harness == d.b.Harness {
			predicted = append(predicted, id)
		}
	}
	list := func(what string, ids []string) {
		if ids != nil {
			d.add("tasks", what, nil, nil, ids, fmt.Sprintf("%s %s: %s", report.Count(len(ids), "task"), what, report.FirstFew(ids)))
		}
	}
	for _, run := range []*Run{d.a, d.b} {
		var only []string
		for _, task := range run.summary.Tasks {
			if !shared[task.Task] {
				only = append(only, task.Task)
			}
		}
		list("only in "+run.Name, only)
	}
	list(otherContent, changed)
	list("whose prediction differs", predicted)
}

// images finds the names that stood for one image in the first run and another in the second. The plans tell of other names.
func (d *differ) images() {
	at, first := map[string]int{}, len(d.found)
	sameProvider := d.a.Provider == d.b.Provider && !strings.Contains(d.a.Provider, "+")
	for _, id := range d.shared {
		before, after := d.a.imagesOf(id), d.b.imagesOf(id)
		for _, name := range slices.Sorted(maps.Keys(after)) {
			was, known := before[name]
			if !known || !was.DiffersFrom(after[name], sameProvider) {
				continue
			}
			if _, seen := at[name]; !seen {
				at[name] = len(d.found)
				d.add("image", name, was.ID, after[name].ID, nil)
			}
			d.found[at[name]].Tasks = append(d.found[at[name]].Tasks, id)
		}
	}
	const shown = 3
	for i, found := range d.found[first:] {
		line := fmt.Sprintf("image %s, for %s: %s, then %s",
			found.What, report.Count(len(found.Tasks), "task"), brief(show(found.Old)), brief(show(found.New)))
		if i == shown {
			line = "and " + report.Count(len(at)-shown, "more image")
		}
		if i <= shown {
			d.found[first+i].lines = []string{line}
		}
	}
}

// imagesOf returns the named images of a task. Where a regrade has a name twice, the last is the one that was graded in.
func (r *Run) imagesOf(task string) map[string]results.Image {
	images := map[string]results.Image{}
	for _, a := range r.attempts[task] {
		for _, image := range a.Images {
			if image.Name != "" {
				images[image.Name] = image
			}
		}
	}
	return images
}

func (d *differ) plans() error {
	if d.shared == nil {
		return nil
	}
	before, errBefore := d.a.plans()
	after, errAfter := d.b.plans()
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return err
	}
	told := map[string]bool{}
	for _, found := range d.found {
		told[found.What] = found.Kind == "request"
	}
	diff := plandiff.Between(before, after, func(field plan.Path) bool {
		if field[0] == "harness_params" && len(field) > 1 {
			return !told["harness"] && !told["harness parameter "+field[1]]
		}
		return field[0] != "provider"
	})
	var lines []string
	for _, line := range diff.Lines() {
		if !strings.HasPrefix(line, " ") {
			line = "the plan of" + line[1:]
		}
		lines = append(lines, line)
	}
	for _, change := range diff.Changes {
		// Where the tasks have values of their own, a change has only a pattern.
		for _, edit := range change.Each {
			d.add("plan", edit.Field.String(), edit.Old, edit.New, []string{edit.Task}, lines...)
			lines = nil
		}
		if change.Each == nil {
			d.add("plan", change.Field.String(), change.Old, change.New, change.Tasks, lines...)
			lines = nil
		}
	}
	return nil
}

func (r *Run) plans() (all []plandiff.Saved, err error) {
	for _, f := range r.folders {
		name := filepath.Join(f.Dir, "plans.jsonl")
		file, err := f.Open("plans.jsonl")
		if err != nil {
			return nil, err
		}
		saved, err := plandiff.Read(name, file)
		file.Close()
		if err != nil && !errors.Is(err, plandiff.ErrNoPlan) { // a shard may be empty
			return nil, err
		}
		all = append(all, slices.DeleteFunc(saved, func(s plandiff.Saved) bool { return r.attempts[s.Task] == nil })...)
	}
	return all, nil
}
