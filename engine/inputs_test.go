package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/fakemodel"
	"github.com/galley/galley/testdata/testenv"
)

const flask, otherTask = "pallets__flask-5014", "django__django-16569"

// withPredictions returns the options that grade a predictions file, and the function that writes it.
func withPredictions(t *testing.T, ids ...string) (engine.Options, func(patches map[string]string)) {
	opts, file := swebenchOnDocker(t, ids...), filepath.Join(t.TempDir(), "predictions.json")
	opts.Harness, opts.HarnessParams = "predictions", plan.Params{"path": file}
	return opts, func(patches map[string]string) {
		rows := map[string]any{}
		for id, patch := range patches {
			rows[id] = map[string]string{"model_patch": patch}
		}
		data, err := json.Marshal(rows)
		require.NoError(t, errors.Join(err, os.WriteFile(file, data, 0o644)))
	}
}

func withNoSandboxes(opts engine.Options) engine.Options {
	return aroundStart(opts, func(context.Context, providers.Provider, providers.Spec) (providers.Sandbox, error) {
		return nil, errors.New("the service is down")
	})
}

func TestResumeFollowsThePredictionsFile(t *testing.T) {
	t.Parallel()
	opts, write := withPredictions(t, flask)
	graded := func(s *results.Summary) []any {
		patch, err := os.ReadFile(filepath.Join(s.Attempts[0].Dir, "patch.diff"))
		require.NoError(t, err)
		return []any{s.Attempts[0].Status, string(patch)}
	}
	write(map[string]string{"stray": "x"})
	first := mustRun(t, opts)
	require.Equal(t, []any{results.Failed, ""}, graded(first))

	opts.Reuse = first.RunID
	write(map[string]string{flask: "appended"})
	require.Equal(t, []any{results.Errored, "appended"}, graded(mustRun(t, withNoSandboxes(opts))))
	write(map[string]string{flask: "mended"})
	judged := mustRun(t, opts)
	require.Equal(t, []any{results.Failed, "mended"}, graded(judged))

	for _, patches := range []map[string]string{{flask: "another model's"}, {"stray": "x"}} {
		write(patches)
		_, err := engine.Run(t.Context(), opts)
		require.ErrorContains(t, err, "a prediction that it has judged has changed")
		require.ErrorAs(t, err, new(*engine.PreflightError))
	}
	write(map[string]string{flask: "mended", "stray": "y"})
	assert.Equal(t, judged.Attempts, mustRun(t, opts).Attempts)
}

func TestShardsOfDifferentPredictionsDoNotMerge(t *testing.T) {
	t.Parallel()
	opts, write := withPredictions(t, flask, otherTask)
	shard := func(index int, reuse string, patches map[string]string) *results.Summary {
		write(patches)
		opts.Shard, opts.Reuse = engine.Shard{Index: index, Count: 2}, reuse
		return mustRun(t, withNoSandboxes(opts))
	}
	mended := map[string]string{flask: "new", otherTask: "new"}
	one, two := shard(1, "", map[string]string{flask: "old", otherTask: "old"}), shard(2, "", mended)
	_, err := results.Summarize(one.Dirs[0], two.Dirs[0])
	require.ErrorContains(t, err, "they were given different predictions for the task")

	shard(1, one.RunID, mended)
	_, err = results.Summarize(one.Dirs[0], two.Dirs[0])
	require.NoError(t, err)
}

func TestShardsOfDifferentTasksDoNotMerge(t *testing.T) {
	t.Parallel()
	opts := onHost(t, tasks{"a": {}, "b": {Test: "false"}})
	opts.Shard = engine.Shard{Index: 1, Count: 2}
	one := mustRun(t, opts)
	opts.Path, opts.Shard.Index = onHost(t, tasks{"a": {}, "b": {}}).Path, 2
	two := mustRun(t, opts)
	_, err := results.Summarize(one.Dirs[0], two.Dirs[0])
	require.ErrorContains(t, err, "they were given different versions of the task b")

	opts.Reuse, opts.Shard.Index = one.RunID, 1
	mustRun(t, opts)
	whole, err := results.Summarize(one.Dirs[0], two.Dirs[0])
	require.NoError(t, err)
	assert.Equal(t, 2, whole.Passed)
}

func TestResumeRefusesChangedPrices(t *testing.T) {
	t.Parallel()
	opts, prices := onHost(t, tasks{"a": {}}), filepath.Join(t.TempDir(), "prices.json")
	opts.Harness, opts.Model, opts.ModelAPIKey = "mini_swe_agent", "m", fakemodel.Key
	opts.ModelBaseURL = fakemodel.Start(t, fakemodel.Turns(fakemodel.Reply{Text: "no call"})).URL
	opts.HarnessParams = plan.Params{
		"python": testenv.Need(t, "GALLEY_TEST_PYTHON", "a Python with mini-swe-agent"),
		"config": map[string]any{"model": map[string]any{"litellm_model_registry": prices}},
	}
	_, err := engine.Run(t.Context(), opts)
	require.ErrorContains(t, err, "config.model.litellm_model_registry: open "+prices)

	require.NoError(t, os.WriteFile(prices, []byte("{}"), 0o644))
	opts.Reuse = mustRun(t, opts).RunID
	require.NoError(t, os.WriteFile(prices, []byte(`{"m": {}}`), 0o644))
	_, err = engine.Run(t.Context(), opts)
	require.ErrorContains(t, err, `an input has changed: litellm_model_registry: "sha256:`)
}
