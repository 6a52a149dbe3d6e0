package view

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/galley/galley/engine/results"
)

// ask takes the names and values of headers after the path.
func ask(t *testing.T, dir, method, path string, headers ...string) *httptest.ResponseRecorder {
	viewer, err := Open(dir)
	require.NoError(t, err)
	defer viewer.Close()
	request, answer := httptest.NewRequest(method, "http://127.0.0.1:7878"+path, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	viewer.ServeHTTP(answer, request)
	return answer
}

func get(t *testing.T, dir, path string) gjson.Result {
	answer := ask(t, dir, http.MethodGet, "/api/"+path)
	require.Equal(t, http.StatusOK, answer.Code, answer.Body.String())
	return gjson.Parse(answer.Body.String())
}

func TestOnlyThisMachinesOwnPageIsAnswered(t *testing.T) {
	for _, c := range []struct {
		want         int
		method, path string
		headers      []string
	}{
		{200, "GET", "/api/runs", []string{"Host", "LOCALHOST:9000", "Sec-Fetch-Site", "same-origin"}},
		{200, "GET", "/api/runs", []string{"Host", "[::1]:9000"}},
		{200, "GET", "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		{403, "GET", "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"}},
		{403, "GET", "/api/runs", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		{403, "GET", "/api/runs", []string{"Sec-Fetch-Site", "same-site"}},
		{403, "GET", "/api/runs", []string{"Origin", "http://127.0.0.1:3000"}},
		{403, "GET", "/api/runs", []string{"Host", "localhost.example.com:7878"}},
		{405, "POST", "/api/runs", nil},
		{405, "DELETE", "/api/run?run=v1", nil},
		{404, "GET", "/v1/run.json", nil},
	} {
		assert.Equal(t, c.want, ask(t, storedRuns, c.method, c.path, c.headers...).Code, "%+v", c)
	}
}

func TestEveryStoredVersionOpens(t *testing.T) {
	folders, err := filepath.Glob(storedRuns + "/*/" + results.RunFile)
	require.NoError(t, err)
	all := get(t, storedRuns, "runs")
	assert.False(t, all.Get("damaged").Exists(), all.Get("damaged").Raw)
	assert.GreaterOrEqual(t, len(all.Get("runs").Array()), len(folders))
	for _, run := range all.Get("runs.#.name").Array() {
		for _, row := range get(t, storedRuns, "run?run="+run.Str).Get("attempts").Array() {
			ref := url.Values{"run": {run.Str}, "task": {row.Get("task").Str}, "n": {row.Get("n").Raw}}
			assert.Equal(t, row.Get("status").Str, get(t, storedRuns, "attempt?"+ref.Encode()).Get("result.status").Str, ref)
		}
	}
	unfinished := get(t, storedRuns+"/v1", "run?run=v1")
	assert.Equal(t, "stopped", unfinished.Get("state").Str)
	assert.False(t, unfinished.Get("score").Exists(), "no score while an attempt is pending")
}

func TestNoPathLeadsOutAndNoPipeIsWaitedFor(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "results")
	other := newSample(t, outside, "private", 1, "a")
	other.finish(0, scored(1, 0, 9), object{"agent.log": "secret"})
	s := newSample(t, dir, "r", 1, "a")
	s.finish(0, scored(1, 0, 9), object{"agent.log": "fine"})
	s.write("../.env", "secret")
	attempt := filepath.Join(s.dir, "attempts/t0/1")
	for name, target := range map[string]string{
		"absolute": other.dir + "/attempts/t0/1/agent.log", "beside": "../../../../.env", "folder": other.dir, "plan.json": other.dir + "/run.json",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(attempt, name)))
	}
	for _, name := range []string{"pipe", "trajectory.json", "verifier.log", "verifier", "steps", "../../../events.jsonl", "../../../../x.experiment.json"} {
		require.NoError(t, syscall.Mkfifo(filepath.Join(attempt, name), 0o644))
	}

	const ref = "?run=r&task=a&n=1"
	assert.Equal(t, `["agent.log","result.json"]`, get(t, dir, "attempt"+ref).Get("files.#(size>0)#.name").Raw)
	assert.Len(t, get(t, dir, "attempt"+ref).Get("files.#.problem").Array(), 9, "each of the others is listed, with the reason")
	assert.Empty(t, get(t, dir, "search?q=secret").Get("hits").Array())
	for _, name := range []string{"absolute", "beside", "folder/run.json", "pipe", "pipe/x", ".", "", "../../../../.env", other.dir + "/run.json"} {
		for _, route := range []string{"/api/file", "/api/content"} {
			assert.GreaterOrEqual(t, ask(t, dir, "GET", route+ref+"&file="+url.QueryEscape(name)).Code, 400, name)
		}
	}
	assert.NotContains(t, reportOf(t, results.Query{}, reportBudget, s.dir), `"secret"`)

	require.NoError(t, os.Symlink(other.dir, filepath.Join(dir, "linked")))
	require.NoError(t, os.Symlink(other.dir+"/attempts", filepath.Join(newSample(t, dir, "leaky", 1, "a").dir, "attempts")))
	piped := newSample(t, dir, "piped", 1, "a")
	piped.write("attempts/t0/1/agent.log", "")
	require.NoError(t, syscall.Mkfifo(filepath.Join(piped.dir, "attempts/t0/1/result.json"), 0o644))
	all := get(t, dir, "runs")
	assert.Equal(t, `["r"]`, all.Get("runs.#.name").Raw)
	assert.Equal(t, `["leaky","linked","piped"]`, all.Get("damaged.#.name").Raw)
	assert.Contains(t, all.Get("damaged.1.problem").Str, "a link that leads out")
	deeper := newSample(t, dir, "deeper", 1, "a")
	deeper.write("attempts/other", "")
	require.NoError(t, os.Symlink(other.dir+"/attempts/t0", filepath.Join(deeper.dir, "attempts/t0")))
	summary, err := results.Summarize(deeper.dir)
	require.NoError(t, err)
	var page strings.Builder
	require.ErrorContains(t, WriteReport(&page, summary), "a link that leads out")
	assert.Empty(t, page.String())
	for _, name := range []string{"../private", other.dir, "linked", "leaky", "piped"} {
		assert.GreaterOrEqual(t, ask(t, dir, "GET", "/api/attempt?task=a&n=1&run="+url.QueryEscape(name)).Code, 400, name)
	}
}

func TestAFileIsServedByWhatItHoldsAndNeverAsAPage(t *testing.T) {
	s := hostileRun(t)
	s.finish(0, scored(1, 0, 9), object{"false.png": "<html><script>", "chart.html": samplePNG(t), "paper.pdf": "%PDF-1.7\n", "cars.txt": "BMW"})
	const text = "text/plain; charset=utf-8"
	for name, want := range map[string]string{
		"page.html": text, "drawing.svg": text, "false.png": text, "cars.txt": text, "chart.html": "image/png", "paper.pdf": "application/octet-stream",
	} {
		header := ask(t, s.dir, "GET", "/api/file?run=r&n=1&task="+url.QueryEscape(hostile)+"&file="+name).Header()
		assert.Equal(t, want, header.Get("Content-Type"), name)
		assert.Equal(t, "nosniff", header.Get("X-Content-Type-Options"))
		assert.Contains(t, header.Get("Content-Security-Policy"), "sandbox")
	}
}

func TestRunsAreFoundInFoldersAndKnowTheirExperiment(t *testing.T) {
	dir := t.TempDir()
	s := newSample(t, dir, "march/a", 1, "t")
	s.write("../sweep.experiment.json", results.Experiment{Version: 1, ID: "sweep", Runs: []results.ExperimentRun{{ID: "a"}}})
	s.record(results.Event{Kind: results.EventEnded, Message: "the budget is spent"})
	s.write("attempts/t0/1/result.json", "{")
	newSample(t, dir, ".galley-new-1", 1, "t")
	dear, a := newSample(t, dir, "dear", 1, "t"), scored(1, 0, 9)
	a.Usage.CostUSD, a.JudgeUsage.CostUSD = 1e308, 1e308
	dear.finish(0, a, nil)
	assert.Equal(t, `["dear"]`, get(t, dir, "runs").Get("damaged.#.name").Raw)
	run := get(t, dir, "runs").Get("runs")
	assert.JSONEq(t, `[["march/a", "sweep", "stopped", "the budget is spent"]]`, run.Get("#.[name,experiment,state,ending]").Raw)
	assert.Contains(t, run.Get("0.warnings.0").Str, "result.json is damaged")
}

func TestSearchFindsTextThatJSONEscapes(t *testing.T) {
	s := newSample(t, t.TempDir(), "r", 1, "a")
	s.finish(0, scored(1, 0, 9), object{results.TrajectoryFile: `{"steps": [{"source": "user", "message": "step_id"},
		{"source": "agent", "message": [{"type": "text", "text": "Caf\u00e9 \"a\/b\" \u003cok\u003e\nnext"}], "timestamp": "whenever"}]}`})
	for q, want := range map[string]string{"CAFÉ": "[2]", `"a/b" <ok>`: "[2]", "\nnext": "[2]", "source": "", "nnext": "", ".*": ""} {
		assert.Equal(t, want, get(t, s.dir, "search?q="+url.QueryEscape(q)).Get("hits.0.places.#.step").Raw, q)
	}
	assert.Equal(t, 422, ask(t, s.dir, "GET", "/api/search?q="+strings.Repeat("a", 1001)).Code)
}

func TestRunsOfOneSecondKeepTheOrderOfTheirExperimentAndOfRegrades(t *testing.T) {
	dir := t.TempDir()
	for name, source := range map[string]string{"a": "", "b": "", "c": "", "z": "", "y": "z", "x": "y"} {
		s := newSample(t, dir, name, 1, "t")
		s.run.RegradedFrom = source
		s.write(results.RunFile, s.run)
	}
	for name, milliseconds := range map[string]int{"e": 100, "d": 200} {
		newSample(t, dir, name, 1, "t").write(results.EventsFile, results.Event{Time: sampleStart.Add(time.Duration(milliseconds) * time.Millisecond)})
	}
	newSample(t, dir, "a", 1, "t").write("../e.experiment.json", results.Experiment{Version: 1, ID: "e", Runs: []results.ExperimentRun{{ID: "b"}, {ID: "c"}, {ID: "a"}}})
	assert.Equal(t, `["d","e","x","y","z","a","c","b"]`, get(t, dir, "runs").Get("runs.#.name").Raw)
}

func TestAReportSaysWhereAnUnfinishedRunStood(t *testing.T) {
	s := newSample(t, t.TempDir(), "r", 1, "a")
	report := func() string { return reportOf(t, results.Query{}, reportBudget, s.dir) }
	s.record(results.Event{Kind: results.EventStarted}, results.Event{Kind: results.EventWarning, Message: "HTTP 500"})
	lock := flock.New(filepath.Join(s.dir, ".lock"))
	require.NoError(t, lock.Lock())
	assert.Contains(t, report(), `"state":"live"`)
	require.NoError(t, lock.Close())
	assert.Contains(t, report(), `"state":"died"`)
	assert.Contains(t, report(), `"warnings":["HTTP 500"]`)
	s.record(results.Event{Kind: results.EventEnded, Message: "the budget is spent"})
	assert.Contains(t, report(), `"state":"stopped","ending":"the budget is spent"`)
}
