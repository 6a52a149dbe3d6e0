package engine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// runIDForm is what every provider takes as a label, and every disk as a folder's name.
var runIDForm = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

// checkRunID settles the run's id and folder.
func (r *runner) checkRunID() error {
	if r.Reuse != "" && r.RunID != "" && r.Reuse != r.RunID {
		return errors.New("--reuse goes on in the same run folder, so it cannot take another --run-id")
	}
	r.ResultsDir = cmp.Or(r.ResultsDir, "results")
	r.RunID = cmp.Or(r.Reuse, r.RunID,
		fmt.Sprintf("%s-%s-%s", time.Now().UTC().Format("20060102-150405"), r.benchmark.ID, strings.ToLower(rand.Text()[:4])))
	if !runIDForm.MatchString(r.RunID) {
		return fmt.Errorf("%q is not a run id: use up to 63 letters, digits, dots, hyphens and underscores, "+
			"with a letter or digit at each end (--results-dir names the folder that holds runs)", r.RunID)
	}
	_, err := os.Lstat(r.dir())
	switch {
	case r.Reuse == "" && err == nil:
		return fmt.Errorf("%s exists already: resume it with --reuse %s, or choose another --run-id", r.dir(), r.RunID)
	case r.Reuse != "" && err != nil:
		entries, _ := os.ReadDir(r.ResultsDir)
		var known []string
		for _, entry := range entries {
			known = append(known, entry.Name())
		}
		return fmt.Errorf("--reuse: %w in %s", plan.Unknown("run", r.RunID, known), r.ResultsDir)
	}
	return nil
}

func (r *runner) dir() string { return filepath.Join(r.ResultsDir, r.RunID) }

// describe returns the run as run.json records it.
func (r *runner) describe(all *planned) results.Run {
	run := results.Run{
		Version: results.Version, ID: r.RunID, Created: time.Now().UTC().Truncate(time.Second), Galley: Version(),
		Request: r.request, Revision: all.revision, TimeoutMultiplier: r.TimeoutMultiplier, K: r.K,
		Tasks: []results.Task{}, Inputs: r.inputs(),
	}
	for _, p := range all.packages {
		run.Recipes = append(run.Recipes, results.Package(p))
	}
	if r.Shard.Count > 0 {
		run.Shard = &results.Shard{Index: r.Shard.Index, Count: r.Shard.Count, Digests: r.digests(all.chosen)}
		for _, entry := range all.chosen {
			run.Shard.AllTasks = append(run.Shard.AllTasks, entry.ID)
		}
	}
	for _, t := range r.tasks {
		run.Tasks = append(run.Tasks, t.stored)
	}
	for _, warning := range r.warnings.list {
		run.Warnings = append(run.Warnings, warning.String())
	}
	return run
}

func (r *runner) createFolder(all *planned) (err error) {
	plans := make([]plan.Plan, len(r.tasks))
	for i, t := range r.tasks {
		plans[i] = t.draft.Plan()
	}
	run := r.describe(all)
	run.Owners = []string{r.sandboxes.owner}
	if r.folder, err = runfolder.Create(r.dir(), run, plans, &r.secrets); err != nil {
		return fmt.Errorf("making the run folder %s: %w", r.dir(), err)
	}
	for i, t := range r.tasks {
		t.stored = r.folder.Run.Tasks[i]
	}
	return nil
}
