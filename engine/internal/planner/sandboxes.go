package planner

import (
	"context"

	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// Sandboxes plans the tasks, and returns the sandboxes that one attempt at each would start. Their plans have secrets.
func (s *Planner) Sandboxes(ctx context.Context) (specs []providers.Spec, _ *providers.Info, _ error) {
	tasks, _, err := s.Plan(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	// A build's arguments may be read from the host. Other variables need not be set, as nothing is to run.
	live := func(t *Planned) *plan.Plan {
		p := t.Private()
		p.Env, p.Files, p.Verifier.Env, p.Verifier.Files, p.HarnessParams = nil, nil, nil, nil, nil
		if expanded, err := s.livePlan(&Planned{Entry: t.Entry, Draft: t.Draft, private: &p}); err == nil {
			return &expanded
		}
		return &p
	}
	for _, t := range tasks {
		ready := attempt.Task{Dir: t.Dir, Plan: *live(t), NoTurnSandbox: s.turnLacksSandbox(t), NoVerifierSandbox: t.NoVerifierSandbox}
		for _, step := range t.steps {
			ready.Steps = append(ready.Steps, attempt.Step{Plan: live(step), Fresh: step.Fresh})
		}
		if t.steps == nil {
			ready.Steps = []attempt.Step{{Plan: &ready.Plan, Fresh: t.Fresh}}
		}
		specs = append(specs, ready.Specs(nil)...)
	}
	return specs, s.provider, nil
}
