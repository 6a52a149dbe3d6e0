package plan_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
)

func TestValuesAreThePlansJSON(t *testing.T) {
	p := plan.Plan{
		Task: "a", Provider: "modal", Source: plan.Source{Image: "x"}, Recipes: []string{"r"},
		Resources: plan.Resources{CPU: 1.5, GPUTypes: []string{"H100"}}, Env: map[string]string{"EMPTY": ""},
		ProviderParams: plan.Params{"labels": map[string]any{"a.io/b": false}},
	}
	want, err := json.Marshal(p)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), plan.Show(p.Values()))
}

func TestDiffGoesLeafByLeafInThePlansOrder(t *testing.T) {
	before := plan.Plan{Source: plan.Source{Image: "a"}, Workdir: "/w", Resources: plan.Resources{CPU: 1, MemoryMB: 2}}
	after := plan.Plan{Source: plan.Source{Image: "b"}, Resources: plan.Resources{CPU: 1}, Env: map[string]string{"A": "1"}}
	assert.Equal(t, []plan.Change{
		{Field: plan.Path{"image"}, Old: "a", New: "b"},
		{Field: plan.Path{"workdir"}, Old: "/w"},
		{Field: plan.Path{"resources", "memory_mb"}, Old: int64(2)},
		{Field: plan.Path{"env", "A"}, New: "1"},
	}, plan.Diff(before.Values(), after.Values()))
	assert.Empty(t, plan.Diff(before.Values(), before.Values()))
}

func TestInOrder(t *testing.T) {
	want := []plan.Path{
		{"image"}, {"resources", "cpu"}, {"resources", "memory_mb"}, {"resources", "gpu"}, {"env"}, {"env", "A"}, {"env", "B"},
		{"recipes"}, {"steps", "a", "resources", "memory_mb"}, {"steps", "a", "resources", "gpu"}, {"steps", "a", "env", "A"},
		{"steps", "b", "image"},
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, plan.InOrder)
	assert.Equal(t, want, got)
}
