package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
)

// Each of a task's steps is planned as a task is: from what it declares, through the user's pins and the recipes, to the
// checks. So a policy that knows nothing of steps holds for them all. The task's own plan starts the agent's sandbox.

// planSteps gives a task whose own plan is sound those of its steps, and reports whether they are sound too. Of several
// bad steps it refuses the first, as they often share a cause.
func (s *Planner) planSteps(ctx context.Context, t *Planned, recipes *recipe.Registry, found *findings) (bool, error) {
	if len(t.Steps) == 0 {
		return true, nil
	}
	entries := make([]*formats.Entry, len(t.Steps))
	for i := range t.Steps {
		entries[i] = &t.Steps[i].Entry
	}
	steps, jobs, err := s.finalPlans(ctx, recipes, entries)
	if err != nil {
		return false, err
	}
	for i, step := range steps {
		var own problem.List
		job, name := jobs[i], t.Steps[i].Name
		var said hearing
		s.hear(jobs[i:i+1], &said)
		said.object(&own)
		found.ofSteps = append(found.ofSteps, said.warnings.problems()...)
		for _, fault := range append(job.Faults, job.Err) {
			own.Add(t.ID, fault)
		}
		if job.Err == nil && s.checkPlan(step, recipes, &own) {
			own.Add(t.ID, s.checkFit(t.Private(), step))
		}
		for _, p := range own.Problems {
			found.faults.Add(t.ID, inStep(name, errors.New(p.Message)))
		}
		if own.Problems != nil {
			return false, nil
		}
		t.private = new(t.Private()) // which has no steps
		t.Draft = t.Draft.WithStep(name, step.Fresh, step.Draft)
	}
	t.steps = steps
	return true, nil
}

// withRemarks adds what the packages have said of steps, which they have often said of the tasks too.
func withRemarks(remarks, ofSteps []problem.Problem) []problem.Problem {
	for _, remark := range ofSteps {
		at := slices.IndexFunc(remarks, func(p problem.Problem) bool { return strings.HasPrefix(p.Message, remark.Message) })
		if at < 0 {
			remarks = append(remarks, remark)
		} else if tasks := &remarks[at].Tasks; !slices.Contains(*tasks, remark.Tasks[0]) {
			*tasks = append(*tasks, remark.Tasks[0])
		}
	}
	return remarks
}

func inStep(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	return fmt.Errorf("step %s: %w", name, err)
}

// ownFields are those in which a step's plan may differ from its task's.
var ownFields = []string{"user", "timeouts", "network", "setup_network", "harness_params", "verifier", "recipes"}

// checkFit refuses a step that asks of the task's sandbox what cannot be changed once that runs.
func (s *Planner) checkFit(tasks plan.Plan, step *Planned) error {
	const shared = "all steps share one sandbox, so "
	p := step.Private()
	for _, change := range plan.Diff(tasks.Values(), p.Values()) {
		// A step's verifier may be built from a Dockerfile of its own, or not from the task's.
		ofBuild := change.Field[0] == "build" && p.Verifier.Dockerfile != tasks.Verifier.Dockerfile && slices.Contains([]string{"images", "args"}, change.Field[1])
		if !slices.Contains(ownFields, change.Field[0]) && !ofBuild {
			return step.blame(fmt.Errorf(shared+"%s cannot differ from the task's", change.Field))
		}
	}
	switch cannot := s.provider.CannotSwitch(tasks); {
	case p.User == "" && tasks.User != "":
		return errors.New(shared + "an empty user cannot stand for the image's own: name that user")
	case cannot != "" && !s.gradesOnly() && !plan.SameNetwork(plan.AtStart(tasks).Network, p.Network):
		return fmt.Errorf("its network differs from the task's, and %s: give all steps one with --env-params '{network: {mode: MODE}}'", cannot)
	}
	return nil
}

func (s *Planner) setting(p *plan.Plan) task.Setting {
	return task.Setting{
		Plan: *p, Provider: s.provider, Expand: s.expandEnv, Secret: s.secrets.Add, HoldsSecret: s.secrets.In, Unguarded: s.harness.Unguarded,
	}
}

// readySteps reads all that running a task's steps needs. live is the task's plan as sandboxes get it.
func (s *Planner) readySteps(ctx context.Context, t *Planned, live *plan.Plan) ([]attempt.Step, error) {
	ready := func(of *Planned, name string, p *plan.Plan) (attempt.Step, error) {
		step, err := of.Task.Step(ctx, s.setting(p))
		if err == nil && of.Stowed() {
			step = &remade{planner: s, task: of.Task, plan: p, needs: step.Needs()}
		}
		if extra := s.private.ExtraInstruction; err == nil && extra != "" {
			step = instructed{step, extra}
		}
		return attempt.Step{Step: step, Name: name, Plan: p, Fresh: of.Fresh}, err
	}
	if t.steps == nil {
		only, err := ready(t, "", live)
		return []attempt.Step{only}, err
	}
	steps := make([]attempt.Step, len(t.steps))
	for i, step := range t.steps {
		p, err := s.livePlan(step)
		if err == nil {
			steps[i], err = ready(step, t.Steps[i].Name, &p)
		}
		if err != nil {
			return nil, inStep(t.Steps[i].Name, err)
		}
	}
	return steps, nil
}
