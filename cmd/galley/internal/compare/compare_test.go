package compare

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// An edit changes a run, an attempt or a plan before it is stored.
type edit struct {
	run     func(*results.Run)
	attempt func(*results.Attempt)
	plan    func(*plan.Plan)
}

// write stores a run. A task's attempts are words: a score, the kind of an error, or - for pending.
func write(t *testing.T, id string, tasks map[string]string, edits ...edit) string {
	dir := filepath.Join(t.TempDir(), id)
	store := func(file string, values ...any) {
		var text strings.Builder
		for _, v := range values {
			require.NoError(t, json.NewEncoder(&text).Encode(v))
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text.String()), 0o644))
	}
	e := append(edits, edit{})[0]
	run := results.Run{Version: results.Version, ID: id, Request: plan.Request{
		Benchmark: plan.Choice{ID: "bench"}, Harness: plan.Choice{ID: "agent"}, Environment: plan.Choice{ID: "docker"},
	}}
	var plans []any
	for i, task := range slices.Sorted(maps.Keys(tasks)) {
		run.Tasks = append(run.Tasks, results.Task{ID: task, Digest: task, Folder: strconv.Itoa(i)})
		p := plan.Plan{Task: task, Provider: "docker", Resources: plan.Resources{MemoryMB: 512}}
		if e.plan != nil {
			e.plan(&p)
		}
		plans = append(plans, p)
		for n, word := range strings.Fields(tasks[task]) {
			run.K = n + 1
			a := results.Attempt{Task: task, Number: n + 1, Status: results.Failed}
			switch score, err := strconv.ParseFloat(word, 64); {
			case word == "-":
				continue
			case err != nil:
				a.Status, a.Error = results.Errored, &results.Error{Kind: plan.FaultKind(word)}
			case score >= 1:
				a.Status, a.Score = results.Passed, &score
			default:
				a.Score = &score
			}
			if e.attempt != nil {
				e.attempt(&a)
			}
			store(fmt.Sprintf("attempts/%d/%d/result.json", i, n+1), a)
		}
	}
	if e.run != nil {
		e.run(&run)
	}
	store("plans.jsonl", plans...)
	store(results.RunFile, run)
	return dir
}

func compared(t *testing.T, paths ...string) *Comparison {
	summaries, err := Summaries(results.Query{}, paths...)
	require.NoError(t, err)
	c, err := Of(summaries)
	require.NoError(t, err)
	return c
}

func written(t *testing.T, c *Comparison, format string) string {
	var text strings.Builder
	require.NoError(t, Write(&text, c, format))
	return text.String()
}

type tasks = map[string]string

func TestErrorsAreNamedAndAreNoRegressions(t *testing.T) {
	c := compared(t,
		write(t, "old", tasks{"broke": "1", "cheated": "1", "lost": "1", "mended": "image", "same": "1", "won": "0"}),
		write(t, "new", tasks{"broke": "model", "cheated": "tampered", "lost": "0.25", "mended": "1", "same": "1", "won": "1"}))
	assert.Equal(t, []string{"won"}, c.Improved)
	assert.Equal(t, []string{"cheated", "lost"}, c.Regressed)
	assert.Equal(t, []Unjudged{{"old", "mended", 1, "image"}, {"new", "broke", 1, "model"}}, c.Unjudged)
	assert.InDelta(t, -0.75/4, c.Paired.Difference, 1e-12)
	assert.InDelta(t, *c.Runs[1].CommonScore-*c.Runs[0].CommonScore, c.Paired.Difference, 1e-12)
	assert.InDelta(t, *c.Runs[1].MeanScore-*c.Runs[0].MeanScore, c.Paired.UnjudgedAsZero.Difference, 1e-12)
	assert.Contains(t, written(t, c, report.Text), "  new, model (1): broke\n")
}

func TestARunUnderWayIsComparedOnWhatBothHaveFinished(t *testing.T) {
	c := compared(t,
		write(t, "done", tasks{"a": "1 0", "b": "0 0", "c": "1 1"}), write(t, "going", tasks{"a": "1 -", "b": "1 0", "c": "- -"}))
	assert.Equal(t, []any{[]string{"b"}, []string{}}, []any{c.Improved, c.Regressed})
	assert.Equal(t, []int{2, 3, 3}, []int{c.Paired.Tasks, c.Paired.Attempts, c.Paired.Pending})
	assert.Nil(t, c.Runs[1].MeanScore)
	assert.Contains(t, written(t, c, report.Text), "This is not final")

	c = compared(t, write(t, "done", tasks{"a": "1"}), write(t, "begun", tasks{"a": "-"}))
	assert.Nil(t, c.Paired)
	assert.Contains(t, written(t, c, report.JSON), `"improved":[],"regressed":[]`)
}

// With all of its attempts, the second run would seem better at every task, though it is the same agent.
func TestMoreAttemptsAreNoAdvantage(t *testing.T) {
	once, often := tasks{}, tasks{}
	for i := range 10 {
		once[fmt.Sprint(i)], often[fmt.Sprint(i)] = "0", "0 0 0 1 0"
	}
	c := compared(t, write(t, "once", once), write(t, "often", often))
	assert.False(t, c.Paired.Significant)
	assert.Contains(t, written(t, c, report.Text), "it takes the first 1 of each")
}

func TestTheOrderOfScoresIsNoChange(t *testing.T) {
	c := compared(t, write(t, "a", tasks{"x": "0.1 0.2 0.3"}), write(t, "b", tasks{"x": "0.3 0.2 0.1"}))
	assert.Empty(t, c.Paired.Changes)
	assert.Zero(t, c.Paired.Difference)
}

func TestTwoBenchmarksArePairedOnlyIfTheyShareATask(t *testing.T) {
	other := func(digest string) string {
		return write(t, "b", tasks{"1": "1"}, edit{run: func(r *results.Run) { r.Request.Benchmark.ID, r.Tasks[0].Digest = "other", digest }})
	}
	a := write(t, "a", tasks{"1": "0"})
	assert.Equal(t, []string{"1"}, compared(t, a, other("1")).Improved)
	c := compared(t, a, other("unrelated"))
	assert.Nil(t, c.Paired)
	assert.Contains(t, c.Warnings[0], "no task in common")
}

func TestWhatElseDifferedIsSaid(t *testing.T) {
	c := compared(t,
		write(t, "a", tasks{"x": "1", "y": "1", "gone": "1"}, edit{
			run: func(r *results.Run) {
				r.Galley, r.Recipes = "1.0", []results.Package{{Name: "acme", Digest: "sha256:1"}}
			},
			attempt: func(a *results.Attempt) {
				a.AgentVersion, a.ServedModels, a.Images = "2.1", []string{"m-01"}, []results.Image{{Name: "app", ID: "sha256:a"}}
			},
		}),
		write(t, "b", tasks{"x": "1", "y": "1", "z": "1"}, edit{
			run: func(r *results.Run) {
				r.Galley, r.Recipes, r.Tasks[1].Digest = "1.1", []results.Package{{Name: "acme", Digest: "sha256:2"}}, "mended"
				r.Request.Harness.Params = plan.Params{"step_limit": 50}
			},
			attempt: func(a *results.Attempt) {
				a.AgentVersion, a.ServedModels, a.Images = "2.2", []string{"m-02"}, []results.Image{{Name: "app", ID: "sha256:b"}}
			},
			plan: func(p *plan.Plan) { p.Resources.MemoryMB, p.HarnessParams = 4096, plan.Params{"step_limit": 50} },
		}))
	_, got, _ := strings.Cut(written(t, c, report.Text), "What differed, from a to b:\n")
	assert.Equal(t, `  harness parameter step_limit: none, then 50
  galley: 1.0, then 1.1
  agent version: 2.1, then 2.2
  served models: m-01, then m-02
  recipe package acme: sha256:1, then sha256:2
  1 task only in a: gone
  1 task only in b: z
  1 task whose content differs: y
  image app, for 2 tasks: sha256:a, then sha256:b
  the plan of 2 tasks: resources.memory_mb goes from 512 to 4096
`, got)
	assert.Contains(t, written(t, c, report.JSON),
		`{"run":"b","against":"a","kind":"plan","what":"resources.memory_mb","old":512,"new":4096,"tasks":["x","y"]}`)
}

func TestShardsMergeAndRepeatsDoNot(t *testing.T) {
	shard := func(index int, provider string) string {
		all := []string{"x", "y"}
		return write(t, fmt.Sprint(provider, index), tasks{all[index-1]: "1"}, edit{run: func(r *results.Run) {
			r.Shard, r.Request.Environment.ID = &results.Shard{Index: index, Count: 2, AllTasks: all}, provider
		}})
	}
	names := func(paths ...string) (all []string) {
		for _, run := range compared(t, paths...).Runs {
			all = append(all, run.Name)
		}
		return all
	}
	d1, d2, m1, m2 := shard(1, "docker"), shard(2, "docker"), shard(1, "modal"), shard(2, "modal")
	assert.Equal(t, []string{"docker1+docker2", "modal2+modal1"}, names(d1, m2, m1, d2, d1+"/"))
	assert.Equal(t, []string{"docker1+modal2"}, names(d1, m2))
	again := shard(1, "docker")
	assert.Equal(t, []string{d1, again}, names(d1, again))
}

// shardAt writes a shard of two, which called this endpoint. A name puts it in an experiment.
func shardAt(t *testing.T, id string, index int, endpoint, name string, more ...func(*results.Run)) string {
	all := []string{"x", "y"}
	dir := write(t, id, tasks{all[index-1]: "1"}, edit{run: func(r *results.Run) {
		r.Shard, r.Endpoint = &results.Shard{Index: index, Count: 2, AllTasks: all}, endpoint
		for _, change := range more {
			change(r)
		}
	}})
	if name != "" {
		e := results.Experiment{Version: 1, ID: "e", Runs: []results.ExperimentRun{{ID: id, Name: name}}}
		require.NoError(t, os.WriteFile(filepath.Join(dir, "..", "e"+results.ExperimentSuffix), []byte(plan.Show(e)), 0o644))
	}
	return dir
}

func TestShardsNeverPairByTheirOrder(t *testing.T) {
	for name, c := range map[string]struct {
		endpoints, names [4]string
		settled          bool
	}{
		"by name":             {[4]string{"p", "q", "r", "s"}, [4]string{"tuned", "base", "base", "tuned"}, true},
		"by name first":       {[4]string{"p", "q", "p", "q"}, [4]string{"tuned", "base", "base", "tuned"}, true},
		"by endpoint":         {endpoints: [4]string{"p", "q", "q", "p"}, settled: true},
		"by what is left":     {endpoints: [4]string{"p", "q", "q", "r"}, settled: true},
		"on four servers":     {endpoints: [4]string{"p", "q", "r", "s"}},
		"the same, run twice": {},
	} {
		t.Run(name, func(t *testing.T) {
			var d []string
			for i, id := range []string{"a1", "b1", "b2", "a2"} {
				d = append(d, shardAt(t, id, 1+i/2, c.endpoints[i], c.names[i]))
			}
			for _, paths := range [][]string{d, {d[0], d[1], d[3], d[2]}} {
				if !c.settled {
					_, err := Summaries(results.Query{}, paths...)
					require.ErrorContains(t, err, "cannot tell which of these shards belong together")
					paths = []string{d[0] + "+" + d[3], d[1] + "+" + d[2]}
				}
				runs := compared(t, paths...).Runs
				require.Len(t, runs, 2)
				assert.Equal(t, "a1+a2 b1+b2", runs[0].Name+" "+runs[1].Name)
				assert.Equal(t, c.endpoints[0] != c.endpoints[3], strings.Contains(fmt.Sprint(runs[0].summary.Warnings), "different endpoints"))
			}
		})
	}
}

func TestShardsThatStayApartSayWhy(t *testing.T) {
	first := shardAt(t, "a1", 1, "", "tuned")
	for want, second := range map[string]string{
		"(the name in its experiment: tuned, then base)": shardAt(t, "a2", 2, "", "base"),
		"(timeout multiplier: 0, then 2)":                shardAt(t, "a2", 2, "", "", func(r *results.Run) { r.TimeoutMultiplier = 2 }),
	} {
		assert.Contains(t, compared(t, first, second).Warnings, "a1: it was not merged with "+second+", as they differ "+want)
	}
}

func TestTheGateFailsOnADropAndWhenItCannotTell(t *testing.T) {
	run := func(words string) string {
		all := tasks{}
		for i, word := range strings.Fields(words) {
			all[fmt.Sprint(i)] = word
		}
		return write(t, "run", all)
	}
	good := run("1 1 1 1 1 1 1 1")
	for words, want := range map[string]string{
		"0 0 0 0 0 0 1 1":                                 "the score fell: -0.750",
		"0 0 model model model model model model":         "the score fell, with 0 for each attempt that had no judgement: -1.000",
		"1 1 1 1 1 1 1 -":                                 "has yet to finish 1 attempt",
		"model model model model model model model model": "no attempt was judged in both",
	} {
		require.ErrorContains(t, compared(t, good, run(words)).Gate(), want)
	}
	require.NoError(t, compared(t, good, run("1 1 1 1 1 1 0 model")).Gate())
	require.NoError(t, compared(t, run("0 0 0 0 0 0 0 0"), good).Gate())
}

func TestATaskIsFoundByTheLastPartOfItsID(t *testing.T) {
	dir := write(t, "a", tasks{"acme/t1": "1", "acme/t2": "1", "t2": "1"})
	for pattern, want := range map[string]string{"t1": "acme/t1", "t[1]": "acme/t1", "t2": "t2", "t*": "t2"} {
		all, err := Summaries(results.Query{Tasks: []string{pattern}}, dir)
		require.NoError(t, err)
		require.Len(t, all[0].Tasks, 1)
		assert.Equal(t, want, all[0].Tasks[0].Task)
	}
}

func TestPredictionsShowTheirModel(t *testing.T) {
	dir := write(t, "a", tasks{"x": "1", "y": "0"}, edit{run: func(r *results.Run) { r.Request.Harness.ID = "predictions" }})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "attempts/0/1", results.PredictorFile), []byte("tuned-7b"), 0o644))
	assert.Contains(t, written(t, compared(t, dir), report.Text), "model tuned-7b,")
}

func TestTextStaysText(t *testing.T) {
	const id = "=a|b <i>\x1b[2J"
	c := compared(t, write(t, "a", tasks{id: "0"}), write(t, "b", tasks{id: "1"}, edit{run: func(r *results.Run) { r.ID, r.Request.Model.ID = id, id }}))
	assert.NotContains(t, written(t, c, report.Text), "\x1b")
	assert.NotRegexp(t, `\x1b|<i>|a\|b`, written(t, c, report.Markdown))
	rows, err := csv.NewReader(strings.NewReader(written(t, c, report.CSV))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{`'=a|b <i>\x1b[2J`, "bench", "agent", `'=a|b <i>\x1b[2J`}, rows[2][:4])
}

func TestEveryStoredVersionCanBeCompared(t *testing.T) {
	dirs, err := filepath.Glob("../../../../engine/results/testdata/v*/run.json")
	require.NoError(t, err)
	require.NotEmpty(t, dirs)
	for _, a := range dirs {
		for _, b := range dirs {
			assert.Contains(t, written(t, compared(t, filepath.Dir(a), filepath.Dir(b)), report.Text), "passed")
		}
	}
}
