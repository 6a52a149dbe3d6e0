package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/packages"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/plan"
)

// planning is all that planning found out.
type planning struct {
	// tasks are those of this shard that have a sound plan.
	tasks    []*Planned
	choice   choice
	packages []packages.Record
	revision string
}

// Planned is a task with its plan.
type Planned struct {
	*formats.Entry
	// Draft has no secret. private has them all, and is nil if there are none.
	Draft   plan.Draft
	private *plan.Plan
	// Recipes say of each recipe whether it applied.
	Recipes []plan.Step
	// offline is true if the agent has no network by the benchmark's default.
	offline bool
	// steps has one for each of the entry's.
	steps []*Planned
}

// Private returns the plan with its secrets.
func (t *Planned) Private() plan.Plan {
	if t.private == nil {
		return t.Draft.Plan()
	}
	return *t.private
}

// batch is how many tasks are planned together. Each takes several times the memory meanwhile that it does afterwards.
const batch = 500

// planAll adds the faults of single tasks to refused, and returns an error only if it cannot go on. If take is not nil it
// gets the sound tasks, a batch at a time, and they are not kept.
func (s *Planner) planAll(ctx context.Context, refused *problem.List, take func(tasks []*Planned, chosen int)) (*planning, error) {
	found := findings{slips: problem.List{ByCause: true}}
	defer func() {
		remarks := found.remarks()
		ofRequest := slices.DeleteFunc(slices.Clone(s.warnings.Problems), func(p problem.Problem) bool { return p.Tasks != nil })
		s.suspects = slices.Concat(ofRequest, remarks, found.slips.Problems)
		s.warnings.Problems = append(s.warnings.Problems, remarks...)
	}()
	if err := s.checkPackages(s.recipes); err != nil {
		return nil, err
	}
	set, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	chosen, err := s.choose(set.Entries)
	if err != nil {
		return nil, err
	}
	for _, entry := range chosen.ours[min(batch, len(chosen.ours)):] {
		_, _ = s.readFacts(entry) // for the secrets in them, which the first batch may hold too
	}
	all := &planning{packages: s.recipes.Packages(), revision: set.Revision, choice: chosen}
	for entries := range slices.Chunk(chosen.ours, batch) {
		tasks, err := s.planBatch(ctx, entries, &found)
		switch {
		case err != nil:
			return nil, err
		case found.hitLimit: // the other tasks would wait for the same limit
			found.refuse(refused)
			return nil, refused.Err()
		case take != nil:
			take(tasks, len(chosen.ours))
		default:
			all.tasks = append(all.tasks, tasks...)
		}
	}
	found.refuse(refused)
	return all, nil
}

// findings are what planning has to say of the tasks so far.
type findings struct {
	hearing
	faults problem.List
	// slips are the warnings of the tasks that are refused.
	slips problem.List
	// ofSteps are the packages' warnings about steps.
	ofSteps  []problem.Problem
	hitLimit bool
}

func (f *findings) refuse(refused *problem.List) {
	f.object(refused)
	refused.Merge(&f.faults)
}

// remarks returns the packages' warnings.
func (f *findings) remarks() []problem.Problem { return withRemarks(f.warnings.problems(), f.ofSteps) }

// planBatch returns the tasks whose plans are sound.
func (s *Planner) planBatch(ctx context.Context, entries []*formats.Entry, found *findings) (kept []*Planned, _ error) {
	tasks, jobs, err := s.finalPlans(ctx, s.recipes, entries)
	if err != nil {
		return nil, err
	}
	s.hear(jobs, &found.hearing)
	for i, t := range tasks {
		job := jobs[i]
		s.warnings.AddEach(t.ID, t.Warnings)
		for _, fault := range job.Faults {
			found.faults.Add(t.ID, fault)
		}
		found.faults.Add(t.ID, job.Err)
		if found.hitLimit = errors.Is(job.Err, recipe.ErrLimit); found.hitLimit {
			return nil, nil
		}
		sound := job.Err == nil && s.checkPlan(t, s.recipes, &found.faults) && job.Faults == nil && job.Objections == nil
		if sound {
			if sound, err = s.planSteps(ctx, t, s.recipes, found); err != nil {
				return nil, err
			}
		}
		if sound {
			kept = append(kept, t)
		} else {
			found.slips.AddEach(t.ID, t.Warnings)
		}
	}
	return kept, nil
}

// finalPlans takes each task from its default plan through the recipes to the checks. Its job says how that went. They end
// with the first task on which a recipe hit a limit.
func (s *Planner) finalPlans(ctx context.Context, recipes *recipe.Registry, entries []*formats.Entry) ([]*Planned, []*recipe.Job, error) {
	jobs := make([]*recipe.Job, len(entries))
	for i, entry := range entries {
		jobs[i] = s.defaultPlan(entry)
	}
	req := s.shownRequest()
	if err := recipes.Apply(ctx, req, jobs); err != nil {
		return nil, nil, err
	}
	if last := slices.IndexFunc(jobs, func(job *recipe.Job) bool { return errors.Is(job.Err, recipe.ErrLimit) }); last >= 0 {
		jobs = jobs[:last+1]
	}
	tasks := make([]*Planned, len(jobs))
	for i, job := range jobs {
		tasks[i] = &Planned{Entry: entries[i], Draft: job.Draft, Recipes: job.Steps}
	}
	return tasks, jobs, recipes.Verify(ctx, req, jobs, func(i int) { s.finish(tasks[i], jobs[i]) })
}

// shownRequest is the request as recipes see it. The benchmark's defaults are its own, so a run folder does not store them.
func (s *Planner) shownRequest() plan.Request {
	req := s.request
	req.Benchmark.Params = s.benchmark.WithDefaults(req.Benchmark.Params)
	return req
}

// finish makes the changes that come after the recipes.
func (s *Planner) finish(t *Planned, job *recipe.Job) {
	if job.Err == nil {
		job.Err = cmp.Or(followChosenNetwork(t), s.takeAgentOffline(t), s.scaleTimeouts(t))
	}
	// Checks see the plan as recipes do. Were the recipes' own secrets taken out first, a name could hide a value from them.
	job.Draft = t.Draft
	if job.Err == nil {
		job.Err = s.splitSecrets(t)
	}
}

// readFacts learns the secrets among a task's variables, before a recipe can print one.
func (s *Planner) readFacts(entry *formats.Entry) (plan.Task, error) {
	facts, err := entry.ReadFacts()
	for name, value := range facts.Env {
		s.secrets.AddFrom(plan.Params{name: value})
	}
	return facts, err
}

func (s *Planner) defaultPlan(entry *formats.Entry) *recipe.Job {
	job := &recipe.Job{}
	if job.Task, job.Err = s.readFacts(entry); job.Err != nil {
		return job
	}
	if job.Draft, job.Err = plan.NewDraft(s.request, job.Task); job.Err != nil {
		job.Err = fmt.Errorf("the task's own settings: %w", job.Err)
	}
	return job
}

func (s *Planner) scaleTimeouts(t *Planned) (err error) {
	own, timeouts := s.opts.Multipliers, t.Draft.Plan().Timeouts
	for _, phase := range []struct {
		name       string
		seconds    plan.Seconds
		multiplier float64
	}{{"setup", timeouts.Setup, own.Setup}, {"agent", timeouts.Agent, own.Agent}, {"verifier", timeouts.Verifier, own.Verifier}} {
		factor := cmp.Or(phase.multiplier, s.opts.TimeoutMultiplier)
		if factor == 1 || phase.seconds == 0 {
			continue
		}
		t.Draft, err = t.Draft.SetField(plan.Origin{By: plan.ByUser}, plan.Path{"timeouts", phase.name + "_s"}, float64(phase.seconds)*factor)
		if err != nil && phase.multiplier != 0 {
			return fmt.Errorf("--%s-timeout-multiplier: %w", phase.name, err)
		} else if err != nil {
			return fmt.Errorf("--timeout-multiplier: %w", err)
		}
	}
	return nil
}
