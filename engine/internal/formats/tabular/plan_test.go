package tabular_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/testdata/testenv"
)

func TestRowsThatMakeNoTaskAreRefused(t *testing.T) {
	t.Parallel()
	const sound = `"id": "a", "prompt": "p", "test": "true"`
	for row, want := range map[string]string{
		`"prompt": "p", "test": "true"`:                           `__init__.star:1:44: benchmark "own": task returned a task that cannot be used: it has no id`,
		`"id": "a", "prompt": " ", "test": "x"`:                   "it has no prompt",
		`"id": "a", "prompt": "p", "test": ""`:                    "it has no test, and the benchmark no grade function",
		`"id": "a", "prompt": "p", "test": " \n"`:                 "it has no test, and the benchmark no grade function",
		`"id": "a", "prompt": "p", "test": "#!/bin/sh\n # to do"`: "its test has nothing but comments",
		sound + `, "files": {"~/x": ""}`:                          `"~/x" is not expanded`,
		sound + `, "files": {"$HOME/x": ""}`:                      `"$HOME/x" is not expanded`,
		sound + `, "imgae": "x"`:                                  `unknown key "imgae" (did you mean "image"?)`,
		sound + `, "files": {"../x": ""}`:                         `"../x" is not a path in the sandbox`,
		sound + `, "files": {"x": 1}`:                             "want a string, got number",
		sound + `, "attachments": "/etc/passwd"`:                  "is not a path inside the data set",
		sound + `, "attachments": ["a/x", "b/x"]`:                 `two are named "x"`,
		sound + `, "test_files": {"test.sh": ""}`:                 "other than test.sh",
		sound + `, "collect": "x"`:                                "collect is for the grade function",
		sound + `, "pictures": "http://x/a.png"`:                  "is not a data: URL",
		sound + `, "resources": {"cpu": -1}`:                      "resources.cpu",
		sound + "}\n{" + sound:                                    "rows.jsonl:2: the task's id is also that of",
	} {
		_, err := engine.Plan(t.Context(), options(t, asIs, "", "{"+row+"}"))
		assert.ErrorContains(t, err, want, row)
	}
}

func TestLikeFaultsOfRowsAreSaidOnceAndMatterOnlyIfChosen(t *testing.T) {
	t.Parallel()
	o := options(t, quiz, "", question, `{"id": "b"}`, `{"id": "c"}`)
	_, err := engine.Plan(t.Context(), o)
	var refusal *engine.PreflightError
	require.ErrorAs(t, err, &refusal)
	require.Len(t, refusal.Problems, 1)
	assert.Equal(t, []string{o.Path + ":2", o.Path + ":3"}, refusal.Problems[0].Tasks)
	o.Tasks = []string{"a"}
	_, err = engine.Plan(t.Context(), o)
	require.NoError(t, err)
}

func TestARowThatHitsALimitEndsTheLoad(t *testing.T) {
	t.Parallel()
	code := strings.Replace(quiz, "return None", "return [i for i in range(1000000000)]", 1)
	_, err := engine.Plan(t.Context(), options(t, code, "", question, `{"skip": true}`, `{"skip": true}`))
	assert.Regexp(t, `rows.jsonl:2: .*__init__.star:4:.*ran past the limit of 1000000 steps`, err)
}

func TestDeclarationsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	benchmark := func(args string) string { return `BENCHMARKS = [benchmark(id = "own", ` + args + `)]` }
	harness := func(args string) string { return asIs + "\n" + `HARNESSES = [harness(` + args + `)]` }
	for code, want := range map[string]string{
		benchmark(``): "give it task",
		benchmark(`extends = "harbor", task = lambda row: row`):                                                                      "leave out task and grade, or extends",
		benchmark(`extends = "harbour"`):                                                                                             `:1: benchmark "own": extends: unknown benchmark "harbour" (did you mean "harbor"?)`,
		benchmark(`task = lambda: 1`):                                                                                                "task is called with (row)",
		benchmark(`task = lambda row: 1, grade = lambda work, row: 1`):                                                               "grade is called with (row, work)",
		benchmark(`extends = "harbor", params = {"repo_ur": "x"}`):                                                                   `unknown key "repo_ur" (did you mean "repo_url"?)`,
		benchmark(`extends = "harbor", params = {"revision": param()}`):                                                              "it has revision already",
		benchmark(`extends = "harbor", params = {"path": "../x"}`):                                                                   "is no file or folder in the package",
		benchmark(`extends = "swebench_pro", params = {"scripts_dir": "/"}`):                                                         "is for them to name",
		benchmark(`extends = "gdpval", params = {"judge_model": {"id": "j", "base_url": "http://127.0.0.1", "api_key": "${HOME}"}}`): "is for them to name",
		benchmark(`extends = "harbor", params = {"repo_url": "../a:b"}`):                                                             "is for them to name",
		benchmark(`extends = "harbor", params = {"repo_url": "file:///srv/x"}`):                                                      "is for them to name",
		benchmark(`extends = "harbor", aliases = ["demo"]`):                                                                          `the id "demo" is that of a built-in one`,
		strings.Replace(asIs, ")]", ")] * 2", 1):                                                                                     `duplicate id "own"`,
		strings.Replace(asIs, "BENCHMARKS", "BENCHMARK", 1):                                                                          "no BENCHMARKS (is BENCHMARK meant to be it?)",
		harness(`id = "chat", run = "x"`):                                                                                            `the id "chat" is that of a built-in one`,
		harness(`id = "h", run = 1`):                                                                                                 "run: want a string",
		harness(`id = "h", run = "x", env = {"A B": ""}`):                                                                            "is not the name of a variable",
		harness(`id = "h", run = "x", files = {"/etc/x": ""}`):                                                                       "is not a path inside $GALLEY_AGENT_DIR",
		harness(`id = "h", run = "x", params = {"n": 1}`):                                                                            "declare it with param(",
		harness(`id = "h", run = "x", params = {"cost_limit": param()}`):                                                             "every harness has cost_limit",
		harness(`id = "h", run = "x", api = "opnai"`):                                                                                `did you mean "openai"?`,
		harness(`id = "h", run = lambda model, params: ""`):                                                                          "run is called with (params, model)",
	} {
		_, err := engine.Plan(t.Context(), options(t, code, ""))
		assert.ErrorContains(t, err, want, code)
	}
}

func TestRecipesSeeOnlyTheMetadataAndTheParameters(t *testing.T) {
	t.Parallel()
	o := options(t, `
def _look(plan, req, task):
    return plan.set(env = {"SEEN": str([task.metadata, req.benchmark.params["level"], "hidden" in str([plan, req, task])])})

RECIPE_CLASSES = [recipe(id = "look", benchmarks = ["rows"], apply = _look)]
BENCHMARKS = [benchmark(id = "own", task = lambda row: row, params = {"level": param(default = 2, min = 1)})]`, "",
		`{"id": "a", "prompt": "hidden", "test": "hidden", "solution": "hidden", "answer": "hidden", "image": "x", "metadata": {"n": 1}}`)
	plans, err := engine.Plan(t.Context(), o)
	require.NoError(t, err)
	assert.Equal(t, []string{"x", `[{"n": 1}, 2, False]`}, []string{plans.Tasks[0].Plan.Image, plans.Tasks[0].Plan.Env["SEEN"]})
	o.BenchmarkParams = plan.Params{"level": 0}
	_, err = engine.Plan(t.Context(), o)
	require.ErrorContains(t, err, "level: want 1 or more, got 0")
}

func TestAnExtensionHasItsParentsRecipesAndChecks(t *testing.T) {
	t.Parallel()
	dir := testenv.Write(t, map[string]string{
		"__init__.star": `
CHECKS = [check(id = "c", benchmarks = ["harbor"], verify = lambda plan, req, task: warn("checked"))]
BENCHMARKS = [
    benchmark(id = "ops", extends = "harbor", params = {"path": "tasks"}),
    benchmark(id = "ops2", extends = "ops", offline = True),
    benchmark(id = "bugs", extends = "swebench", params = {"path": "bugs.csv", "workspace_root": "/src"}),
]`,
		"tasks/one/task.toml": "[environment]\ndocker_image = \"img\"", "bugs.csv": "instance_id,image\na-1,bug",
	})
	planOf := func(id string) (plan.Plan, string) {
		plans, err := engine.Plan(t.Context(), engine.Options{Benchmark: id, RecipeDirs: []string{dir}})
		require.NoError(t, err)
		return plans.Tasks[0].Plan, fmt.Sprint(plans.Warnings)
	}
	p, warnings := planOf("ops2")
	assert.Equal(t, []any{"img", []string{"harbor"}, plan.NoNetwork}, []any{p.Image, p.Recipes, p.Network.Mode})
	assert.Contains(t, warnings, "checked")
	p, warnings = planOf("bugs")
	assert.Equal(t, []string{"bug", "/src", plan.NoNetwork, "[]"}, []string{p.Image, p.Workspace.Repo, p.Network.Mode, warnings})

	linked := testenv.Write(t, map[string]string{"__init__.star": `BENCHMARKS = [benchmark(id = "b", extends = "harbor", params = {"path": "link"})]`})
	require.NoError(t, os.Symlink(filepath.Join(dir, "tasks"), filepath.Join(linked, "link")))
	_, err := engine.Plan(t.Context(), engine.Options{Benchmark: "b", RecipeDirs: []string{linked}})
	require.ErrorContains(t, err, "a link that leads out of the package")
}

func TestOneFileOfRowsDoesNotPassForAnotherSplit(t *testing.T) {
	t.Parallel()
	o := engine.Options{Benchmark: "own", BenchmarkParams: plan.Params{"split": "dev"}, RecipeDirs: []string{testenv.Write(t, map[string]string{
		"__init__.star": `BENCHMARKS = [benchmark(id = "own", task = lambda row: row, params = {"path": "rows.csv"})]`,
		"rows.csv":      "id,prompt,test\na,p,true",
	})}}
	_, err := engine.Plan(t.Context(), o)
	require.ErrorContains(t, err, "split: own has one file of rows")
}

func TestAnExtensionIsListedWithItsOwnDefaults(t *testing.T) {
	t.Parallel()
	exports, err := engine.ListExports(t.Context(), engine.Options{RecipeDirs: withCode(t, quiz+`
BENCHMARKS.append(benchmark(id = "child", extends = "own", params = {"opening": "Say: "}))`)})
	require.NoError(t, err)
	last := exports.Benchmarks[len(exports.Benchmarks)-2:]
	assert.Equal(t, []any{"Q: ", "Say: "}, []any{last[0].Params[0].Default, last[1].Params[0].Default})
}

// BenchmarkRowsGrowth makes tasks and plans of rows, with a package's own benchmark.
func BenchmarkRowsGrowth(b *testing.B) {
	testenv.Growth(b, "rows", 1000, "row", func(b *testing.B, count int) (int, func()) {
		rows := make([]string, count)
		for i := range rows {
			rows[i] = fmt.Sprintf(`{"id": %d, "ask": %q, "check": "test -f done", "fix": "touch done", "topic": "shell"}`, i, strings.Repeat("word ", 100))
		}
		o := options(b, `
def _task(row):
    return {"id": row["id"], "prompt": row["ask"], "image": "python:3.13", "test": row["check"], "solution": row["fix"],
            "metadata": {"topic": row["topic"]}}

BENCHMARKS = [benchmark(id = "own", task = _task)]`, "oracle", rows...)
		return count, func() {
			plans, err := engine.Plan(b.Context(), o)
			require.NoError(b, err)
			require.Len(b, plans.Tasks, count)
		}
	})
}
