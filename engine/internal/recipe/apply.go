package recipe

import (
	"context"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/starlib"
)

// Apply passes a draft through the recipes in order, and returns the result and a step for each recipe.
// The maps of req must not change between calls.
//
// The text of an error does not name the task, so that like failures can be grouped.
func (r *Registry) Apply(ctx context.Context, req plan.Request, task plan.Task, d plan.Draft) (plan.Draft, []plan.Step, error) {
	if ctx.Err() != nil {
		return plan.Draft{}, nil, context.Cause(ctx)
	}
	steps := make([]plan.Step, len(r.infos))
	input := starlib.NewInput(req, task)
	var outside []int
	for i, info := range r.infos {
		steps[i] = plan.Step{Recipe: info.ID, Outcome: info.outcomeAtBest(req), Builtin: info.Builtin}
		if steps[i].Outcome != plan.Applied {
			continue
		}
		if i >= len(r.builtins) {
			outside = append(outside, i)
			continue
		}
		next, matched, err := r.builtins[i].Run(input, d)
		if err != nil {
			return plan.Draft{}, nil, failureOf(err)
		}
		if d = next; !matched {
			steps[i].Outcome = plan.NoMatch
		}
	}
	if len(outside) == 0 {
		return d, steps, nil
	}
	d, err := r.applyOutside(ctx, req, task, d, outside, steps)
	if err != nil {
		return plan.Draft{}, nil, err
	}
	return d, steps, nil
}

// outcomeAtBest is what can be told without running the recipe.
func (i Info) outcomeAtBest(req plan.Request) plan.Outcome {
	switch {
	case !admits(i.Benchmarks, req.Benchmark.ID):
		return plan.OtherBenchmark
	case !admits(i.Providers, req.Environment.ID):
		return plan.OtherProvider
	case !i.Enabled:
		return plan.NotEnabled
	}
	return plan.Applied
}

// applyOutside has the worker run the recipes at these places. It takes from the worker only what each wrote, and
// writes that to d itself, so that values are checked and the user's pins are kept on this side.
func (r *Registry) applyOutside(
	ctx context.Context, req plan.Request, task plan.Task, d plan.Draft, places []int, steps []plan.Step,
) (plan.Draft, error) {
	err := r.worker.use(ctx, func(p *process) error {
		job, err := p.newApplyJob(req, task, d)
		if err != nil {
			return err
		}
		for _, i := range places {
			job.Recipes = append(job.Recipes, i-len(r.builtins))
		}
		p.send(order{Apply: job})
		for _, i := range places {
			answer, err := p.await(r.infos[i].subject)
			if err != nil {
				return err
			}
			if !answer.Matched {
				steps[i].Outcome = plan.NoMatch
				continue
			}
			if d, err = replay(d, answer.Writes, r.infos[i].ID); err != nil {
				return err
			}
		}
		return nil
	})
	return d, err
}

func (i Info) subject() string { return i.Source + `: recipe "` + i.ID + `"` }

// replay makes on d the writes that a recipe made on a copy of it.
func replay(d plan.Draft, writes []plan.Write, id string) (plan.Draft, error) {
	for _, w := range writes {
		var err error
		w.By, w.Recipe = plan.ByRecipe, id
		if d, err = d.SetField(w.Origin, w.Field, w.Value); err != nil {
			return d, err
		}
	}
	return d.Applied(id), nil
}
