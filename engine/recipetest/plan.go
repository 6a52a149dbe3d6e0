package recipetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/catalog"
	"github.com/galley/galley/engine/internal/events"
	"github.com/galley/galley/engine/internal/formats/tabular"
	"github.com/galley/galley/engine/internal/planner"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/starlib"
)

// An outcome is what came of a case's tasks on one provider.
type outcome struct {
	provider string
	// plans are those of the tasks that were not refused.
	plans              []planned
	problems, warnings []problem.Problem
	err                error
}

// planned is a task's plan, and the same with its secrets.
type planned struct {
	engine.PlannedTask
	private plan.Plan
	// made is nil unless a task function made the task, and launch unless the harness's functions were called.
	made   *starlib.RowTask
	launch *starlib.Launch
}

// tasks returns the id of each, refused or not, and "" if the whole request was.
func (o outcome) tasks() (ids []string) {
	for _, p := range o.plans {
		ids = append(ids, p.Plan.Task)
	}
	for _, refused := range byTask(o.problems) {
		ids = append(ids, cmp.Or(refused.task...))
	}
	return ids
}

// plan runs a case through the whole chain, for each of its providers. Its paths start in the folder of its file.
func (r *runner) plan(ctx context.Context, c *goldenCase, file string) (got []outcome) {
	b, _ := r.declared.Benchmark(c.Request.Benchmark) // it has been checked
	ids := c.Request.Env
	if ids == nil {
		ids = []string{catalog.DefaultProvider(b, c.Request.Harness)}
	}
	for _, id := range ids {
		o := outcome{provider: id}
		if o.err = r.planOn(ctx, c, b.ID, file, &o); o.err != nil {
			o.problems = problem.Refuse(o.err).Problems
		}
		r.launch(ctx, c, &o)
		got = append(got, o)
	}
	return got
}

func (r *runner) planOn(ctx context.Context, c *goldenCase, benchmark, file string, o *outcome) error {
	request := c.Request
	request.Benchmark = benchmark
	opts, err := r.options(request, o.provider)
	if err != nil {
		return err
	}
	opts.InlineTasks, opts.Path, opts.Tasks, opts.Exclude = c.inline, c.selected.Path, c.selected.IDs, c.selected.Exclude
	if opts.Path != "" && !filepath.IsAbs(opts.Path) {
		opts.Path = filepath.Join(filepath.Dir(file), opts.Path)
	}
	if opts.InlineRows = c.placedRows(file); c.rows != nil && opts.BenchmarkParams["sample_ids"] != nil {
		opts.BenchmarkParams = opts.BenchmarkParams.Merge(plan.Params{"sample_ids": nil})
	}
	for _, task := range c.inline { // or sample_ids among the parameters would choose
		opts.Tasks = append(opts.Tasks, task.ID)
	}
	opts.WholeTasks = true
	secrets := &redact.Secrets{}
	stream := events.New(func(e engine.Event) {
		if e.Kind == engine.EventWarning {
			o.warnings = append(o.warnings, problem.Problem{Message: e.Message})
		}
	}, secrets)
	tasks, warnings, err := planner.New(opts, secrets, stream).Plan(ctx, nil)
	if !c.isMany() && len(tasks) > 1 {
		return fmt.Errorf("task.id matches %d tasks, want one: for many, write tasks: {path: ..., ids: [...]}", len(tasks))
	}
	o.warnings = append(o.warnings, warnings...)
	for _, t := range tasks {
		o.plans = append(o.plans, planned{
			PlannedTask: engine.PlannedTask{Plan: t.Draft.Plan(), Writes: t.Draft.Writes(), Steps: t.Recipes},
			private:     t.Private(), made: tabular.Made(t.Task),
		})
	}
	return err
}

// launch calls the harness's functions for each plan, and refuses a task as a run would. It leaves a built-in harness alone
// unless the case asks, as a case about its plans need not give it all that a run must.
func (r *runner) launch(ctx context.Context, c *goldenCase, o *outcome) {
	h, _ := r.declared.Harness(c.Request.Harness)
	if h.Declared == nil || h.Builtin && !slices.ContainsFunc(c.parts, part.isLaunch) {
		return
	}
	plans := o.plans
	o.plans = nil
	for _, p := range plans {
		model := starlib.SampleModel()
		model.ID, model.Offline = cmp.Or(c.Request.Model, model.ID), agents.Job{Plan: p.Plan}.Offline()
		var launch starlib.Launch
		err := h.Declared.CheckRequired(p.Plan.HarnessParams)
		if err == nil { // with the public parameters, so that --update writes no secret
			launch, err = h.Declared.Launch(ctx, p.Plan.HarnessParams, model)
		}
		if err == nil && launch.Run == "" {
			err = fmt.Errorf("%s: there is nothing to run", h.Declared.Subject())
		}
		if p.launch = &launch; err == nil {
			o.plans = append(o.plans, p)
			continue
		}
		o.problems = append(o.problems, problem.Problem{Message: err.Error(), Tasks: []string{p.Plan.Task}})
		if errors.Is(err, recipe.ErrLimit) { // the other tasks would wait for the same limit
			o.err = err
			return
		}
	}
}

// options lays a request over the config, if there is one.
func (r *runner) options(q caseRequest, provider string) (planner.Options, error) {
	var base engine.Options
	if r.Config != nil {
		base = r.Config(q.Benchmark, q.Harness, provider)
	}
	pins, err := plan.EnvironmentParams(base.EnvParams, q.EnvParams)
	if err != nil {
		return planner.Options{}, fmt.Errorf("--env-params: %w", err)
	}
	defaults, err := plan.EnvironmentParams(base.EnvDefaults, q.Defaults)
	if err != nil {
		return planner.Options{}, fmt.Errorf("defaults: %w", err)
	}
	return planner.Options{
		Benchmark: q.Benchmark, Harness: q.Harness, Model: q.Model, Provider: provider, Drivers: r.Drivers,
		BenchmarkParams: base.BenchmarkParams.Merge(q.BenchmarkParams), HarnessParams: base.HarnessParams.Merge(q.HarnessParams),
		EnvParams: pins, EnvDefaults: defaults, RecipeParams: base.RecipeParams.Merge(q.RecipeParams),
		Recipes: q.Recipes, WithRecipes: q.WithRecipes, NoRecipes: q.NoRecipes,
		AllowEnv: base.AllowEnv, AllowMounts: slices.Concat(base.AllowMounts, q.AllowMounts),
		AllowParams: slices.Concat(base.AllowParams, q.AllowParams), TimeoutMultiplier: base.TimeoutMultiplier,
		Multipliers: plan.Multipliers{Setup: base.SetupTimeoutMultiplier, Agent: base.AgentTimeoutMultiplier, Verifier: base.VerifierTimeoutMultiplier},
		CacheDir:    r.CacheDir, Registry: r.chain,
	}, nil
}
