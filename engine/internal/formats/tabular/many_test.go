package tabular_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/results"
)

// Rows that will not be chosen are dropped as they are read, before it is known which patterns are ids.
func TestEveryChosenRowIsKept(t *testing.T) {
	t.Parallel()
	var rows []string
	for _, id := range []string{"a1", "a2", "a*", "b1", "b2"} {
		rows = append(rows, fmt.Sprintf(`{"id": %q, "prompt": "p", "test": "true"}`, id))
	}
	o := onHost(options(t, asIs, "", rows...))
	for _, c := range []struct {
		tasks, exclude string
		limit          int
		want           string
	}{
		{"", "", 2, "a1 a2"}, {"b? a2", "", 2, "a2 b1"}, {"a*", "", 1, "a*"}, {`b\2`, "", 0, "b2"},
		{"", "a*", 3, "a1 a2 b1"}, {"", "a[12]", 2, "a* b1"}, {"?1", "a1", 1, "b1"},
	} {
		o.Tasks, o.Exclude, o.Limit = strings.Fields(c.tasks), strings.Fields(c.exclude), c.limit
		plans, err := engine.Plan(t.Context(), o)
		require.NoError(t, err, c)
		var ids []string
		for _, task := range plans.Tasks {
			ids = append(ids, task.Plan.Task)
		}
		assert.Equal(t, c.want, strings.Join(ids, " "), c)
	}
}

func TestManyRowsArePlannedAsOneSet(t *testing.T) {
	t.Parallel()
	const secret = "madeup-key-0123456789"
	rows := []string{`{"id": "first", "prompt": "p", "test": "true", "env": {"PLAIN": "` + secret + `"}}`, `{"id": "bad"}`}
	for i := range 1100 {
		rows = append(rows, fmt.Sprintf(`{"id": %d, "prompt": "p", "test": "true"}`, i))
	}
	o := options(t, asIs+`
def _check(plan, req, task):
    if task.id in ("7", "1007"):
        warn("odd")
    if task.id in ("900", "1099"):
        fail("no")

CHECKS = [check(id = "c", verify = _check)]`, "", append(rows, `{"id": "last", "prompt": "p", "test": "true", "env": {"A_KEY": "`+secret+`"}}`)...)
	o = onHost(o)
	_, err := engine.Plan(t.Context(), o)
	var refusal *engine.PreflightError
	require.ErrorAs(t, err, &refusal)
	require.Len(t, refusal.Problems, 2)
	assert.Equal(t, [][]string{{"900", "1099"}, {o.Path + ":2"}}, [][]string{refusal.Problems[0].Tasks, refusal.Problems[1].Tasks})

	o.Exclude = []string{"900", "1099", o.Path + ":2"}
	plans, err := engine.Plan(t.Context(), o)
	require.NoError(t, err)
	require.Len(t, plans.Tasks, 1100)
	require.Len(t, plans.Warnings, 1)
	assert.Equal(t, []string{"7", "1007"}, plans.Warnings[0].Tasks)
	assert.Equal(t, "[redacted]", plans.Tasks[0].Plan.Env["PLAIN"])
}

func TestARunKeepsItsRowsWhenTheirFileChanges(t *testing.T) {
	t.Parallel()
	row := func(id, answer string) string { // too large to stay in memory
		return fmt.Sprintf(`{"id": %q, "answer": %q, "padding": %q}`, id, answer, strings.Repeat("x", 3<<20))
	}
	o := options(t, `BENCHMARKS = [benchmark(
    id = "own",
    task = lambda row: {"id": row["id"], "prompt": "p", "answer": row["answer"], "metadata": {"n": 2}},
    grade = lambda row, work: work.answer == row["answer"] and work.answer == "old",
)]`, "oracle", row("a", "old"), row("b", "old"))
	o.OnEvent = func(e engine.Event) {
		if e.Kind == results.EventStarted {
			assert.NoError(t, os.WriteFile(o.Path, []byte(row("a", "new")+"\n"+row("b", "new")), 0o644))
		}
	}
	summary := run(t, o)
	assert.Equal(t, []results.Status{results.Passed, results.Passed}, []results.Status{summary.Attempts[0].Status, summary.Attempts[1].Status})
	now, err := os.ReadFile(o.Path)
	require.NoError(t, err)
	assert.Contains(t, string(now[:50]), "new")
}
