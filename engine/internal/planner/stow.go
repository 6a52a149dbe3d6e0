package planner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// stowage wants every task that [Planner.choose] may take. That needs all the ids to tell a glob from an id, so this errs
// towards keeping a task.
func (s *Planner) stowage() *formats.Stowage {
	if s.opts.WholeTasks {
		return nil
	}
	known := map[string]bool{}
	if e := cmp.Or(s.earlier, s.peer); e != nil {
		for _, id := range e.taskIDs() {
			known[id] = true
		}
	}
	named, excluded, limit, picked := mayName(s.opts.Tasks), mayName(s.opts.Exclude), s.opts.Limit, 0
	all := len(s.opts.Tasks) == 0
	return &formats.Stowage{PlansOnly: s.runsNothing, Wanted: func(id string) bool {
		if limit > 0 && picked == limit || !all && !named(id) {
			return known[id]
		}
		if all && !excluded(id) {
			picked++
		}
		return true
	}}
}

// mayName returns a test of whether any of the patterns is an id, or matches it.
func mayName(patterns []string) func(id string) bool {
	ids := map[string]bool{}
	for _, pattern := range patterns {
		ids[pattern] = true
	}
	globs := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return !strings.ContainsAny(pattern, `*?[\`) })
	return func(id string) bool {
		return ids[id] || slices.ContainsFunc(globs, func(glob string) bool { return results.GlobMatches(glob, id) })
	}
}

// remade stands in for the step of a stowed task, and makes it again for each call.
type remade struct {
	planner *Planner
	task    task.Task
	plan    *plan.Plan
	needs   []string
}

func (r *remade) step(ctx context.Context) (task.Step, error) {
	setting := r.planner.setting(r.plan)
	setting.Checked = true
	return r.task.Step(ctx, setting)
}

func (r *remade) Needs() []string { return r.needs }

func (r *remade) Brief() (task.Brief, error) {
	step, err := r.step(context.Background()) // preflight has fetched all that it needs
	if err != nil {
		return task.Brief{}, err
	}
	return step.Brief()
}

func (r *remade) Prepare(ctx context.Context, sandboxes task.Sandboxes, store task.Store) (task.Collect, error) {
	step, err := r.step(ctx)
	if err != nil {
		return nil, err
	}
	return step.Prepare(ctx, sandboxes, store)
}

func (r *remade) Grade(ctx context.Context, work task.Work, stored task.Stored, open func() (task.Sandboxes, error),
) (task.Verdict, error) {
	step, err := r.step(ctx)
	if err != nil {
		return task.Verdict{}, err
	}
	return step.Grade(ctx, work, stored, open)
}
