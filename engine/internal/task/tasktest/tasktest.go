// Package tasktest calls a task in tests as the planner would.
package tasktest

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// Setting returns the setting of a plan, on its provider or else on docker, in which variables stay as they are written.
func Setting(t testing.TB, p plan.Plan) task.Setting {
	t.Helper()
	info, err := providers.Lookup(cmp.Or(p.Provider, "docker"))
	require.NoError(t, err)
	literal := func(env map[string]string) (map[string]string, error) { return env, nil }
	return task.Setting{Plan: p, Provider: &info, Expand: literal}
}

// Brief returns that of a task's step.
func Brief(t testing.TB, from task.Task, p plan.Plan) (task.Brief, error) {
	t.Helper()
	step, err := from.Step(t.Context(), Setting(t, p))
	if err != nil {
		return task.Brief{}, err
	}
	return step.Brief()
}
