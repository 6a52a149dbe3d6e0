// Package gdpval loads, prepares and grades GDPval's tasks: professional work that ends in documents. A judge model
// scores them by each task's rubric. That is not the official score, which only OpenAI's own service gives.
package gdpval

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/formats/internal/hub"
	"github.com/galley/galley/engine/internal/formats/internal/judge"
	"github.com/galley/galley/engine/internal/rows"
	"github.com/galley/galley/engine/plan"
)

// Format is GDPval's.
var Format = formats.Format{Params: params{}, Load: load}

type params struct {
	judge.Params
	Repo     string `json:"repo_id"`
	Revision string `json:"revision"`
	Split    string `json:"split"`
	// Sectors and Occupations keep only the rows that have one of these.
	Sectors     []string `json:"sectors"`
	Occupations []string `json:"occupations"`
	// Window is how many of a rubric's items the judge is asked about at once.
	Window int `json:"judge_rubric_window"`
	// WorkspaceRoot is for the recipes.
	WorkspaceRoot string `json:"workspace_root"`
}

// timeout is for the agent, and again for grading.
const timeout = 4 * 3600

func load(ctx context.Context, req formats.Request) (formats.Set, error) {
	p := params{Split: "train", Window: 16}
	if err := req.Params.Decode(&p); err != nil {
		return formats.Set{}, err
	} else if p.Window < 1 {
		return formats.Set{}, fmt.Errorf("judge_rubric_window: want 1 or more, got %d", p.Window)
	}
	j, err := judge.New(p.Params, req.Gateway)
	if err != nil {
		return formats.Set{}, err
	}
	data := &dataset{request: hub.Request{
		Repo: p.Repo, Revision: p.Revision, Pinned: req.Pinned, CacheDir: req.CacheDir, Progress: req.Progress,
	}}
	var entries []formats.Entry
	places := map[string]string{}
	revision, err := data.read(ctx, req.Path, p.Split, func(row rows.Row) error {
		t := &definition{data: data, judge: j, window: p.Window, place: row.Place}
		entry := t.load(row)
		if entry.Err == nil && j == nil {
			entry.Warnings = []string{judge.Missing}
		}
		if first, taken := places[entry.ID]; taken {
			entry = formats.Entry{ID: row.Place, Err: row.Errorf("the task_id %q is also that of %s", entry.ID, first)}
		}
		places[entry.ID], entries = row.Place, append(entries, entry)
		return ctx.Err()
	})
	if err == nil {
		entries, err = only(entries, "sector", p.Sectors)
	}
	if err == nil {
		entries, err = only(entries, "occupation", p.Occupations)
	}
	return formats.Set{Entries: entries, Revision: revision}, err
}

// only keeps the entries whose field has one of the values wanted, and those that did not load.
func only(entries []formats.Entry, field string, wanted []string) ([]formats.Entry, error) {
	known := map[string]bool{}
	entries = slices.DeleteFunc(entries, func(e formats.Entry) bool {
		if e.Err != nil {
			return false
		}
		value, ok := e.Facts.Metadata[field].(string)
		if ok {
			known[value] = true
		}
		return len(wanted) > 0 && !slices.Contains(wanted, value)
	})
	for _, value := range wanted {
		if !known[value] {
			return nil, plan.Unknown(field, value, slices.Sorted(maps.Keys(known)))
		}
	}
	return entries, nil
}

func (t *definition) load(row rows.Row) formats.Entry {
	if row.Err != nil {
		return formats.Entry{ID: row.Place, Err: row.Err}
	}
	id, err := row.Text("task_id")
	if err == nil && id == "" {
		err = row.Errorf("the row has no task_id")
	}
	if err != nil {
		return formats.Entry{ID: row.Place, Err: err}
	}
	if t.prompt, err = row.Text("prompt"); err == nil {
		t.references, err = files(row, "reference_files")
	}
	if err == nil {
		t.expected, err = files(row, "deliverable_files")
	}
	if err == nil {
		t.rubric, err = readRubric(row)
	}
	if err != nil {
		return formats.Entry{ID: id, Err: err}
	}
	maps.DeleteFunc(row.Fields, func(key string, _ any) bool {
		return strings.HasPrefix(key, "rubric") || strings.HasPrefix(key, "deliverable")
	})
	return formats.Entry{ID: id, Fresh: true, Task: t, Facts: &plan.Task{
		ID: id, Metadata: row.Fields, Timeouts: plan.Timeouts{Agent: timeout, Verifier: timeout},
	}}
}

// files returns a list of paths inside the data set.
func files(row rows.Row, key string) ([]string, error) {
	names, err := row.List(key)
	for i, name := range names {
		if names[i] = path.Clean(name); !filepath.IsLocal(name) || names[i] == "." {
			return nil, row.Errorf("%s: %.200q is not a path inside the data set", key, name)
		}
	}
	return names, err
}

// criterion is an item of a rubric. One with negative points describes a fault.
type criterion struct {
	Points float64 `json:"score"`
	Text   string  `json:"criterion"`
}

// readRubric takes a list, or the JSON of one in a string.
func readRubric(row rows.Row) (rubric []criterion, err error) {
	text, isText := row.Fields["rubric_json"].(string)
	if !isText {
		encoded, _ := json.Marshal(row.Fields["rubric_json"]) // a row's values all can be
		text = string(encoded)
	}
	if strings.TrimSpace(text) != "" && json.Unmarshal([]byte(text), &rubric) != nil ||
		slices.ContainsFunc(rubric, func(c criterion) bool { return c.Text == "" }) {
		return nil, row.Errorf(`rubric_json: want a list of objects, each with a number "score" and a string "criterion"`)
	}
	return rubric, nil
}
