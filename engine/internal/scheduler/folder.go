package scheduler

import (
	"context"
	"fmt"
	"slices"

	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/engine/internal/planner"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/results"
)

// create makes the folder of a new run or, with all that it takes from the earlier run, of a regrade.
func create(ready *planner.Ready, owner string, secrets *redact.Secrets) (*runfolder.Folder, error) {
	run, dir := ready.Run, ready.Options.Dir()
	run.Owners = []string{owner}
	folder, err := runfolder.Create(dir, run, secrets, func(f *runfolder.Folder) error {
		if err := f.SaveTasks(ready.Plan, ready.Metadata); err != nil || ready.Earlier == nil {
			return err
		}
		return copyWork(f, ready)
	})
	if err != nil {
		return nil, fmt.Errorf("making the run folder %s: %w", dir, err)
	}
	return folder, nil
}

// copyWork copies the turns of the tasks to regrade. Every other attempt is copied as it is, with its result.
func copyWork(to *runfolder.Folder, ready *planner.Ready) error {
	from := ready.Earlier
	for _, task := range slices.Concat(to.Run.Tasks, to.Run.Excluded) {
		for number := 1; number <= to.Run.K; number++ {
			t, files := ready.Task(task.ID), from.Files(task, number)
			var stored []*runfolder.Step
			if earlier, _ := from.Attempt(task, number); t != nil && attempt.Regradable(earlier) {
				stored, _ = t.StoredWork(files)
			}
			var err error
			if stored != nil {
				err = to.CopyTurns(stored, ready.Unchanged[task.ID])
			} else {
				err = to.CopyAttempt(files)
			}
			if err != nil {
				return err
			}
		}
	}
	return to.CopyReplaced(from)
}

// takeOver makes the folder of an earlier run that of the run as it now is. run.json is saved last, so that it never
// vouches for a result of another version of a task or a prediction.
func (r *run) takeOver(ctx context.Context) error {
	ready := r.Ready
	if err := r.removeLeftovers(ctx); err != nil {
		return err
	}
	for _, t := range ready.Rerun {
		if err := r.folder.SetAside(t.Task); err != nil {
			return err
		}
	}
	for _, t := range ready.Restart {
		record, err := t.Record()
		if err != nil {
			return err
		}
		for number := 1; number <= r.folder.Run.K; number++ {
			if err := r.folder.Files(t.Task, number).BeginTurn(record, nil); err != nil {
				return err
			}
		}
	}
	r.folder.Run = ready.Run
	r.folder.Run.Owners = append(r.folder.Run.Owners, r.pool.Owner)
	if err := r.folder.SaveTasks(ready.Plan, ready.Metadata); err != nil {
		return err
	}
	return r.folder.SaveRun()
}

// removeLeftovers removes the sandboxes of the run's earlier processes. If the user is keeping sandboxes it spares those
// that results name, but not those of turns that were cut short, whose agents may still run.
func (r *run) removeLeftovers(ctx context.Context) error {
	spared := map[string]bool{}
	if r.Ready.Options.KeepEnvironment {
		earlier, err := results.Summarize(r.folder.Dir)
		if err != nil {
			return err
		}
		for _, a := range earlier.Attempts {
			for _, id := range a.KeptSandboxes {
				spared[id] = true
			}
		}
	}
	removed, err := r.pool.RemoveOwned(ctx, r.folder.Run.Owners, spared)
	if err != nil {
		return fmt.Errorf("removing the sandboxes that the run left: %w", err)
	}
	if removed > 0 {
		r.Events.Note(fmt.Sprintf("removed %d of the run's sandboxes, which were left behind", removed))
	}
	return nil
}
