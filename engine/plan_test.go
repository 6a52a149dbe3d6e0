package engine_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/testdata/testenv"
)

func TestSelectingTasks(t *testing.T) {
	t.Parallel()
	base := onHost(t, tasks{"1": {}, "a[1]": {}, "b-1": {}, "b-2": {}, "c": {Settings: "task.name = 'org/c'"}, "z": {Settings: "broken ="}})
	type options = engine.Options
	for _, c := range []struct {
		opts options
		want []string
	}{
		{options{Exclude: []string{"z"}}, []string{"1", "a[1]", "b-1", "b-2", "org/c"}},
		{options{Tasks: []string{"b-2", "a[1]", "b-2"}}, []string{"a[1]", "b-2"}},
		{options{Tasks: []string{"*c", "b-?"}, Exclude: []string{"*1"}}, []string{"b-2", "org/c"}},
		{options{Limit: 3, Shard: engine.Shard{Index: 1, Count: 2}}, []string{"1", "b-1"}},
		{options{Limit: 1, Shard: engine.Shard{Index: 2, Count: 2}}, nil},
		{options{BenchmarkParams: plan.Params{"sample_ids": 1}}, []string{"1"}},
		{options{BenchmarkParams: plan.Params{"sample_ids": []string{"1"}}, Tasks: []string{"b-1"}}, []string{"b-1"}},
	} {
		c.opts.Benchmark, c.opts.Provider, c.opts.Path = base.Benchmark, base.Provider, base.Path
		plans, err := engine.Plan(t.Context(), c.opts)
		require.NoError(t, err)
		var got []string
		for _, task := range plans.Tasks {
			got = append(got, task.Plan.Task)
		}
		assert.Equal(t, c.want, got)
	}
}

func TestPreflightReportsAllProblemsGroupedByCause(t *testing.T) {
	t.Parallel()
	opts := onHost(t, tasks{
		"fine": {}, "broken": {Settings: "\nbroken ="},
		"gpu-1": {Settings: "environment.gpus = 1"}, "gpu-2": {Settings: "environment.gpus = 2"},
	})
	summary, err := engine.Run(t.Context(), opts)
	assert.Nil(t, summary)
	var refusal *engine.PreflightError
	require.ErrorAs(t, err, &refusal)
	require.Len(t, refusal.Problems, 2)
	assert.Contains(t, refusal.Problems[0].Message, "task.toml:2")
	assert.Contains(t, refusal.Problems[1].Message, "host_process cannot give a GPU")
	assert.Equal(t, []string{"gpu-1", "gpu-2"}, refusal.Problems[1].Tasks)
	entries, err := os.ReadDir(opts.ResultsDir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestARefusedTaskStillWarnsOfItsMisspeltKeys(t *testing.T) {
	t.Parallel()
	opts := onHost(t, tasks{"a": {Settings: "enviroment.docker_image = 'a'"}})
	var said string
	opts.Provider, opts.OnEvent = "docker", func(e engine.Event) { said += e.Message }
	_, err := engine.Plan(t.Context(), opts)
	require.ErrorContains(t, err, "the plan has no image")
	assert.Contains(t, said, `(did you mean "environment"?)`)
}

func TestARecipeThatAnUnknownIDKeepsOutDrawsAWarning(t *testing.T) {
	t.Parallel()
	dir := testenv.Write(t, map[string]string{"__init__.star": `
def same(plan, req, task): return plan
RECIPE_CLASSES = [
    recipe(id = "a", apply = same, benchmarks = ["gdpval_ac"]),
    recipe(id = "b", apply = same, benchmarks = ["gdpvl"]),
    recipe(id = "c", apply = same, providers = ["dockr"]),
    recipe(id = "d", apply = same, benchmarks = ["demo"], providers = ["modal"]),
]`})
	plans, err := engine.Plan(t.Context(), engine.Options{
		Benchmark: "gdpval", RecipeDirs: []string{dir}, InlineTasks: []plan.Task{{ID: "t"}},
	})
	require.NoError(t, err)
	require.Len(t, plans.Warnings, 3)
	assert.Contains(t, plans.Warnings[0].Message, `__init__.star:4: recipe "a" is passed over: "gdpval_ac" is an alias`)
	assert.Contains(t, plans.Warnings[1].Message, `(did you mean "gdpval"?)`)
	assert.Contains(t, plans.Warnings[2].Message, `(did you mean "docker"?)`)
}

func TestASharedVerifierCannotHaveASandboxOfItsOwn(t *testing.T) {
	t.Parallel()
	for key, value := range map[string]any{"verifier.image": "other", "verifier.resources.cpu": 2} {
		_, err := engine.Plan(t.Context(), engine.Options{Benchmark: "demo", Provider: "docker", EnvParams: plan.Params{key: value}})
		assert.ErrorContains(t, err, "graded in the agent's sandbox")
	}
}

func TestTheUsersResourcesAreRefusedWhereATasksDrawAWarning(t *testing.T) {
	t.Parallel()
	opts := onHost(t, tasks{"a": {Settings: "environment.cpus = 2"}})
	opts.Provider, opts.EnvParams = "daytona", plan.Params{"snapshot": "base"}
	plans, err := engine.Plan(t.Context(), opts)
	require.NoError(t, err)
	assert.Contains(t, plans.Warnings[0].Message, "resources are not asked for")

	opts.EnvParams["resources.gpu"] = 1
	_, err = engine.Plan(t.Context(), opts)
	assert.ErrorContains(t, err, "cannot take your resources")
}

func TestARefusalNamesTheRecipeThatCausedIt(t *testing.T) {
	t.Parallel()
	for set, field := range map[string]string{
		`provider_params = {"runtim": "runsc"}`: "provider_params.runtim", `snapshot = "base"`: "snapshot",
		`harness_params = {"steps": 1}`:           "harness_params.steps",
		`network = {"allowed_hosts": ["a.test"]}`: "network.allowed_hosts",
	} {
		_, err := engine.Plan(t.Context(), engine.Options{
			Benchmark: "demo", Harness: "nop", Provider: "docker", RecipeDirs: []string{recipeDir(t, "mine", set)},
		})
		require.Error(t, err)
		assert.Regexp(t, field+` was set by recipe mine \(.*__init__.star:1\)`, err.Error())
	}
}

func TestTheMultiplierScalesEveryTimeoutThatIsSet(t *testing.T) {
	t.Parallel()
	opts := onHost(t, tasks{"a": {Settings: "verifier.timeout_sec = 30"}})
	opts.TimeoutMultiplier, opts.RecipeDirs = 1.5, []string{recipeDir(t, "r", `timeouts = {"setup_s": 100}`)}
	plans, err := engine.Plan(t.Context(), opts)
	require.NoError(t, err)
	assert.Equal(t, plan.Timeouts{Setup: 150, Verifier: 45}, plans.Tasks[0].Plan.Timeouts)
}

func TestAPackagesRecipesAreListedAndItsFolderIsNoBenchmark(t *testing.T) {
	t.Parallel()
	const dir = "../testdata/company_recipes"
	recipes, err := engine.Recipes(t.Context(), engine.Options{RecipeDirs: []string{dir}})
	require.NoError(t, err)
	require.NotEmpty(t, recipes)
	assert.True(t, recipes[0].Builtin)
	assert.Contains(t, recipes[len(recipes)-1].Source, "company_recipes")

	_, err = engine.Plan(t.Context(), engine.Options{Benchmark: dir})
	assert.ErrorContains(t, err, "pass --recipe-dir "+dir)
}
