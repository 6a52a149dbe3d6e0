package engine_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// watchTurns returns the tasks whose agent has had a turn.
func watchTurns(opts *engine.Options) *[]string {
	var turns []string
	opts.OnEvent = func(e engine.Event) {
		if e.Phase == results.PhaseAgent {
			turns = append(turns, e.Task)
		}
	}
	return &turns
}

func TestResumeRunsOnlyWhatWasNotJudgedOrTheAgentsOwnDoing(t *testing.T) {
	all := tasks{"zero": {Test: "false"}, "no reward": {Test: "exit 3"}, "outage": {}, "half-written": {}, "never ran": {}}
	onBoth(t, all, func(t *testing.T, opts engine.Options) {
		first := mustRun(t, aroundStart(opts, func(ctx context.Context, p providers.Provider, spec providers.Spec) (providers.Sandbox, error) {
			if spec.Plan.Task == "outage" {
				return nil, errors.New("the service is down")
			}
			return p.Start(ctx, spec)
		}))
		require.NoError(t, os.Truncate(filepath.Join(attemptOf(t, first, "half-written").Dir, "result.json"), 40))
		require.NoError(t, os.RemoveAll(attemptOf(t, first, "never ran").Dir))
		damaged, err := results.Summarize(first.Dirs...)
		require.NoError(t, err)
		assert.Equal(t, 2, damaged.Pending)
		assert.Contains(t, strings.Join(damaged.Warnings, ""), "result.json is damaged")

		opts.Reuse = first.RunID
		turns := watchTurns(&opts)
		second := mustRun(t, opts)
		assert.ElementsMatch(t, []string{"outage", "half-written", "never ran"}, *turns)
		assert.Equal(t, map[string]string{
			"zero": "failed", "no reward": "verifier", "outage": "passed", "half-written": "passed", "never ran": "passed",
		}, outcomes(second))
		assert.Equal(t, attemptOf(t, first, "zero"), attemptOf(t, second, "zero"))
		assert.Equal(t, "the service is down", attemptOf(t, second, "outage").Retries[0].Message)
	})
}

func TestResumeGradesASavedPatchWithNoNewTurn(t *testing.T) {
	t.Parallel()
	opts := swebenchOnDocker(t, "pallets__flask-5014")
	ctx, interrupt := context.WithCancel(t.Context())
	opts.OnEvent = func(e engine.Event) {
		if e.Phase == results.PhaseVerifier {
			interrupt()
		}
	}
	first, err := engine.Run(ctx, opts)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, 1, first.Pending)

	opts.Reuse = first.RunID
	turns := watchTurns(&opts)
	down := mustRun(t, aroundStart(opts, func(context.Context, providers.Provider, providers.Spec) (providers.Sandbox, error) {
		return nil, errors.New("the service is down")
	}))
	require.Equal(t, map[string]string{"pallets__flask-5014": "provider"}, outcomes(down))

	last := mustRun(t, opts)
	a := last.Attempts[0]
	assert.Equal(t, results.Passed, a.Status)
	assert.Equal(t, "completed", a.StopReason)
	assert.Empty(t, *turns)
	predictions, err := os.ReadFile(filepath.Join(last.Dirs[0], "predictions.jsonl"))
	require.NoError(t, err)
	assert.Regexp(t, `^\{"instance_id":"pallets__flask-5014","model_name_or_path":"oracle","model_patch":"diff --git .*"\}\n$`, string(predictions))
}

func TestAStoredPatchThatIsNotTheGradedOneIsFlagged(t *testing.T) {
	t.Parallel()
	opts := swebenchOnDocker(t, "pallets__flask-5014")
	opts.ModelAPIKey = "ValueError" // a word of the reference patch
	a := mustRun(t, opts).Attempts[0]
	assert.Equal(t, results.Passed, a.Status)
	require.Len(t, a.Flags, 1)
	assert.Equal(t, "patch_redacted", a.Flags[0].Kind)
}

func TestResumeRefusesWhatWouldMixResults(t *testing.T) {
	t.Parallel()
	base := onHost(t, tasks{"a": {}, "b": {}})
	base.Model, base.RecipeDirs = "small", []string{recipeDir(t, "r", `env = {"N": "1"}`)}
	base.Reuse = mustRun(t, base).RunID

	for want, change := range map[string]func(*engine.Options){
		`model: "small", then "large"`:                 func(o *engine.Options) { o.Model = "large" },
		"model parameter temperature: unset, then 0.5": func(o *engine.Options) { o.ModelParams = plan.Params{"temperature": 0.5} },
		"k: 1, then 2":                     func(o *engine.Options) { o.K = 2 },
		"no longer selected (task b)":      func(o *engine.Options) { o.Limit = 1 },
		`env.N: "1", then "2" (2 tasks: a`: func(o *engine.Options) { o.RecipeDirs = []string{recipeDir(t, "r", `env = {"N": "2"}`)} },
		"content has changed (task b)":     func(o *engine.Options) { o.Path = onHost(t, tasks{"a": {}, "b": {Test: "false"}}).Path },
		`unknown run "other"`:              func(o *engine.Options) { o.Reuse = "other" },
		"exists already":                   func(o *engine.Options) { o.RunID, o.Reuse = o.Reuse, "" },
	} {
		opts := base
		change(&opts)
		_, err := engine.Run(t.Context(), opts)
		require.ErrorContains(t, err, want)
		require.ErrorAs(t, err, new(*engine.PreflightError))
	}

	// The same tasks in another place, another key, and a recipe that gives the same plans change nothing.
	base.Path, base.ModelAPIKey = onHost(t, tasks{"a": {}, "b": {}}).Path, "a-new-key"
	base.RecipeDirs = []string{recipeDir(t, "r", `env = {"N": str(1)}`)}
	assert.Equal(t, 2, mustRun(t, base).Passed)
}

func TestALiveRunCannotBeResumed(t *testing.T) {
	t.Parallel()
	opts := onHost(t, tasks{"a": {}})
	opts.RunID = "locked-" + rand.Text()
	second := opts
	second.Reuse = opts.RunID
	var refusal error
	opts.OnEvent = func(e engine.Event) {
		if e.Phase == results.PhaseAgent {
			_, refusal = engine.Run(t.Context(), second)
		}
	}
	assert.Equal(t, 1, mustRun(t, opts).Passed)
	assert.ErrorContains(t, refusal, "is locked: another galley (process ")
}
