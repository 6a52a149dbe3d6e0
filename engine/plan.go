package engine

import (
	"context"
	"slices"

	"github.com/galley/galley/engine/internal/planner"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/plan"
)

// Plans is the outcome of planning.
type Plans struct {
	Tasks []PlannedTask
	// ExtraInstruction is what the user adds to each task's, less any secret.
	ExtraInstruction string
	// Warnings are what the plans ask for and will not get, and what looks like a slip in a task.
	Warnings []Problem
}

// PlannedTask is a task's plan, and how it came to be.
type PlannedTask struct {
	Plan plan.Plan
	// Writes are the plan's provenance, oldest first.
	Writes []plan.Write
	// Steps say of each recipe whether it applied. Tasks may share the slice.
	Steps []plan.Step
}

// Plan returns the plans of the selected tasks, in order. It opens no driver, and needs no model or credentials. Every
// error is a [*PreflightError], which holds all the problems that were found.
func Plan(ctx context.Context, opts Options) (*Plans, error) {
	return planAll(ctx, opts.forPlanner(), opts.OnEvent)
}

func planAll(ctx context.Context, o planner.Options, onEvent func(Event)) (*Plans, error) {
	p := newCall(o, onEvent).planner
	plans := &Plans{Tasks: []PlannedTask{}}
	var foretold problem.List
	_, warnings, err := p.Plan(ctx, func(tasks []*planner.Planned, chosen int) {
		p.Foretell(tasks, &foretold)
		plans.Tasks = slices.Grow(plans.Tasks, chosen-len(plans.Tasks))
		for _, t := range tasks {
			plans.Tasks = append(plans.Tasks, PlannedTask{t.Draft.Plan(), t.Draft.Writes(), t.Recipes})
		}
	})
	if err != nil {
		return nil, refusal(err)
	}
	plans.ExtraInstruction, plans.Warnings = p.ExtraInstruction(), problems(append(warnings, foretold.Problems...))
	return plans, nil
}
