// Package nop is the harness that does nothing. Every task should fail with it.
package nop

import (
	"context"

	"github.com/galley/galley/engine/internal/harness"
	"github.com/galley/galley/engine/plan"
)

// Harness is nop.
var Harness = harness.Harness{
	ID:          "nop",
	Doc:         "does nothing, so every task should fail",
	CheckParams: func(params plan.Params) error { return params.Decode(&struct{}{}) },
	Open:        func(context.Context, harness.Setup) (harness.Agent, error) { return agent{}, nil },
}

type agent struct{}

func (agent) Check(harness.Job) error                    { return nil }
func (agent) Install(context.Context, harness.Job) error { return nil }
func (agent) Close() error                               { return nil }

func (agent) Run(context.Context, harness.Job) (harness.Outcome, error) {
	return harness.Outcome{StopReason: "completed"}, nil
}
