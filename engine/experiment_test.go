package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/hostprocess"
	"github.com/galley/galley/testdata/testenv"
)

// experimentOf has a run of opts for each change, and takes its limits from opts.
func experimentOf(opts engine.Options, changes ...func(*engine.Options)) engine.Experiment {
	e := engine.Experiment{ID: "e", ResultsDir: opts.ResultsDir, Concurrency: opts.Concurrency, Drivers: opts.Drivers}
	opts.ResultsDir, opts.Concurrency, opts.Drivers = "", 0, nil
	for _, change := range changes {
		run := opts
		change(&run)
		e.Runs = append(e.Runs, run)
	}
	return e
}

func harness(id string) func(*engine.Options) { return func(o *engine.Options) { o.Harness = id } }
func model(id string) func(*engine.Options)   { return func(o *engine.Options) { o.Model = id } }

func byID(e engine.Experiment) engine.Experiment {
	return engine.Experiment{Reuse: e.ID, ResultsDir: e.ResultsDir, Drivers: e.Drivers}
}

func runIDs(s *engine.ExperimentSummary) (ids []string) {
	for _, run := range s.Runs {
		ids = append(ids, run.RunID)
	}
	return ids
}

// noteFinished keeps the attempts in the order in which they end.
func noteFinished(order *[]string) func(engine.Event) {
	return func(e engine.Event) {
		if e.Kind == engine.EventFinished {
			*order = append(*order, strings.TrimPrefix(e.RunID, "e-")+" "+e.Task)
		}
	}
}

var twoTasks = tasks{"a": {Test: "true"}, "b": {Test: "true"}}

func TestAnExperimentsRunsAdvanceEvenlyOnOneProvider(t *testing.T) {
	t.Parallel()
	opts := onHost(t, twoTasks)
	opts.K, opts.Concurrency = 2, 1
	opened := 0
	opts.Drivers = []providers.Driver{hostprocess.Driver}
	opts.Drivers[0].Open = func(ctx context.Context, params plan.Params) (providers.Provider, error) {
		opened++
		return hostprocess.Driver.Open(ctx, params)
	}
	e := experimentOf(opts, harness("oracle"), harness("nop"))
	var order []string
	e.OnEvent = noteFinished(&order)
	summary, err := engine.RunExperiment(t.Context(), e)
	require.NoError(t, err)
	assert.Equal(t, slices.Repeat([]string{"oracle a", "nop a", "oracle b", "nop b"}, 2), order)
	assert.Equal(t, 1, opened)

	stored, err := results.ReadExperiment(summary.File)
	require.NoError(t, err)
	assert.Equal(t, []string{summary.Runs[0].Dirs[0], summary.Runs[1].Dirs[0]}, stored.Dirs())
	_, err = engine.RunExperiment(t.Context(), e)
	require.ErrorContains(t, err, "e is the id of an experiment")
	opts.RunID = "e"
	_, err = engine.Run(t.Context(), opts)
	require.ErrorContains(t, err, "e is the id of an experiment")
}

func TestAnExperimentsConcurrencyIsAllItsRuns(t *testing.T) {
	t.Parallel()
	opts := onHost(t, twoTasks)
	opts.Concurrency = 2
	e := experimentOf(opts, harness("oracle"), harness("nop"), harness("nop"))
	running, most := 0, 0
	e.OnEvent = func(e engine.Event) {
		if e.Kind == engine.EventPhase && e.Phase == results.PhaseSetup {
			running++
		} else if e.Kind == engine.EventFinished {
			running--
		}
		most = max(most, running)
	}
	summary, err := engine.RunExperiment(t.Context(), e)
	require.NoError(t, err)
	assert.LessOrEqual(t, most, 2)
	assert.Equal(t, []string{"e-oracle", "e-nop", "e-nop-2"}, runIDs(summary))
}

func TestOneRefusedRunRefusesTheExperimentWithEveryProblem(t *testing.T) {
	t.Parallel()
	opts := onHost(t, twoTasks)
	wrong := func(o *engine.Options) { o.Tasks = []string{"zzz"} }
	e := experimentOf(opts, harness("oracle"), wrong, harness("nop"), wrong, harness("orakle"))
	summary, err := engine.RunExperiment(t.Context(), e)
	assert.Nil(t, summary)
	var refused *engine.PreflightError
	require.ErrorAs(t, err, &refused)
	require.Len(t, refused.Problems, 2)
	assert.Contains(t, refused.Problems[0].Message, `oracle-2, oracle-3: --task: unknown task "zzz"`)
	assert.Contains(t, refused.Problems[1].Message, `orakle: unknown harness`)
	made, _ := os.ReadDir(e.ResultsDir)
	assert.Empty(t, made)

	e = experimentOf(opts, func(o *engine.Options) { o.MaxCost = 1 })
	_, err = engine.RunExperiment(t.Context(), e)
	require.ErrorContains(t, err, "the whole experiment's")
}

func TestTheCapIsTheWholeExperimentsAcrossResumes(t *testing.T) {
	opts, server := paying(t)
	e := experimentOf(opts, model("m"), model("n"))
	e.MaxCost = 0.4
	first, err := engine.RunExperiment(t.Context(), e)
	require.EqualError(t, err, "the experiment has reached its cap: it has spent $0.4 of --max-cost 0.4; resume it with a higher one")
	assert.Equal(t, []int{1, 1}, []int{first.Runs[0].Passed, first.Runs[1].Passed})

	_, err = engine.RunExperiment(t.Context(), byID(e))
	require.ErrorContains(t, err, "$0.4 of --max-cost 0.4")
	_, err = engine.Run(t.Context(), engine.Options{Reuse: "e-bash_agent-m", ResultsDir: e.ResultsDir, Drivers: e.Drivers})
	require.ErrorContains(t, err, "$0.4 of --max-cost 0.4", "for a run that is resumed alone")
	one := byID(e)
	one.Runs = e.Runs[1:]
	_, err = engine.RunExperiment(t.Context(), one)
	require.ErrorContains(t, err, "$0.4 of --max-cost 0.4", "with a run left out")
	assert.Len(t, server.Requests(), 4)

	higher := byID(e)
	higher.MaxCost = 1.2
	last, err := engine.RunExperiment(t.Context(), higher)
	require.NoError(t, err)
	assert.Equal(t, []int{3, 3}, []int{last.Runs[0].Passed, last.Runs[1].Passed})
}

func TestARefusedKeyEndsOnlyItsOwnRun(t *testing.T) {
	opts, _ := paying(t)
	e := experimentOf(opts, func(o *engine.Options) { o.Model, o.ModelAPIKey = "bad", "not-the-right-key" }, model("good"))
	var warned []string
	e.OnEvent = func(e engine.Event) {
		if e.Kind == engine.EventWarning && strings.Contains(e.Message, "ended early") {
			warned = append(warned, e.RunID)
		}
	}
	summary, err := engine.RunExperiment(t.Context(), e)
	require.ErrorContains(t, err, "bash_agent-bad: the run ended early")
	assert.Equal(t, []int{1, 2, 3}, []int{summary.Runs[0].Errors, summary.Runs[0].Pending, summary.Runs[1].Passed})
	assert.Equal(t, []string{"e-bash_agent-bad"}, warned)
}

func TestAResumeFindsEachRunsFolderAndLetsANewRunCatchUp(t *testing.T) {
	t.Parallel()
	opts := onHost(t, twoTasks)
	opts.Concurrency, opts.Limit = 1, 1
	variant := func(value string) func(*engine.Options) {
		return func(o *engine.Options) { o.EnvParams = plan.Params{"env.V": value} }
	}
	_, err := engine.RunExperiment(t.Context(), experimentOf(opts, variant("1"), variant("2")))
	require.NoError(t, err)

	opts.Limit = 2
	e := experimentOf(opts, variant("2"), variant("3"), variant("1"))
	var order []string
	e.Reuse, e.OnEvent = e.ID, noteFinished(&order)
	summary, err := engine.RunExperiment(t.Context(), e)
	require.NoError(t, err)
	assert.Equal(t, []string{"e-oracle-2", "e-oracle-3", "e-oracle"}, runIDs(summary))
	assert.Equal(t, []string{"oracle-3 a", "oracle-2 b", "oracle-3 b", "oracle b"}, order)

	require.NoError(t, os.RemoveAll(filepath.Join(e.ResultsDir, "e-oracle-3")))
	_, err = engine.RunExperiment(t.Context(), byID(e))
	require.ErrorContains(t, err, "e-oracle-3 has no folder")
	summary, err = engine.RunExperiment(t.Context(), e)
	require.NoError(t, err)
	assert.Equal(t, 2, summary.Runs[1].Passed)

	e.Runs[0].EnvParams = plan.Params{"env.V": "4"}
	_, err = engine.RunExperiment(t.Context(), e)
	require.ErrorContains(t, err, "cannot resume e-oracle-2")
}

func TestAProviderThatStaysAwayEndsAllItsRunsAfterOneWait(t *testing.T) {
	engine.SetPatience(t, time.Second)
	opts, gate := cutAtB(t)
	e := experimentOf(opts, harness("oracle"), harness("nop"), harness("nop"))
	waits := 0
	e.OnEvent = func(e engine.Event) {
		if strings.Contains(e.Message, "the run waits for it") {
			waits++
		}
	}
	summary, err := engine.RunExperiment(t.Context(), e)
	require.ErrorContains(t, err, "the run ended early, as docker has not answered")
	assert.Equal(t, 1, waits)
	for _, run := range summary.Runs {
		assert.Equal(t, []int{0, 2}, []int{run.Errors, run.Pending}, run.RunID)
	}

	gate.Mend()
	summary, err = engine.RunExperiment(t.Context(), byID(e))
	require.NoError(t, err)
	assert.Equal(t, 3, summary.Runs[0].Passed)
}

// BenchmarkExperimentGrowth has runs of two tasks, and then two runs.
func BenchmarkExperimentGrowth(b *testing.B) {
	experiment := func(b *testing.B, runs, taskCount int) (int, func()) {
		all := tasks{}
		for i := range taskCount {
			all[fmt.Sprint("t", i)] = testenv.Task{Test: "true"}
		}
		e := experimentOf(onHost(b, all), slices.Repeat([]func(*engine.Options){harness("nop")}, runs)...)
		e.ID = ""
		return runs * taskCount, func() {
			_, err := engine.RunExperiment(b.Context(), e)
			require.NoError(b, err)
		}
	}
	testenv.Growth(b, "runs", 6, "attempt", func(b *testing.B, runs int) (int, func()) { return experiment(b, runs, 2) })
	testenv.Growth(b, "tasks", 100, "attempt", func(b *testing.B, count int) (int, func()) { return experiment(b, 2, count) })
}

func TestRunsGetIdsThatFitAndDiffer(t *testing.T) {
	t.Parallel()
	opts := onHost(t, tasks{"a": {Test: "true"}})
	long := strings.Repeat("x", 70)
	summary, err := engine.RunExperiment(t.Context(), experimentOf(opts, model("org/M"), model("org:m"), model(long+"1"), model(long+"2"), model("../..")))
	require.NoError(t, err)
	ids := runIDs(summary)
	assert.Equal(t, []string{"e-oracle-org-M", "e-oracle-org-m-2", "e-oracle"}, []string{ids[0], ids[1], ids[4]})
	assert.Equal(t, []int{63, 63}, []int{len(ids[2]), len(ids[3])})
	assert.NotEqual(t, ids[2], ids[3])
}
