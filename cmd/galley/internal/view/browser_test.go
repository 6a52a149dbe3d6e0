package view

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/results"
)

const failedAttempt = "#/attempt?run=after&task=rotate-logs&n=1"

func TestInChromium(t *testing.T) {
	b, dir := newBrowser(t), twoRuns(t)
	site := serve(t, dir).URL + "/"

	b.run(t, "from all runs to a failure, and back", func(t *testing.T) {
		b.open(site)
		assert.Equal(t, []string{"after", "before"}, b.text("td .name"))
		assert.Len(t, b.text(".plot circle"), 2)
		b.click("th a", "Score")
		assert.Equal(t, []string{"before", "after"}, b.text("td .name"))
		b.click("td .name", "after")
		b.click(".cause", "reward 0")
		assert.Equal(t, []string{"rotate-logs"}, b.text("td .name"))
		b.click("td .name", "rotate-logs")
		b.see("Why it failed", "AssertionError: assert ['c.log'] == ['b.log', 'c.log']", "The slice was reversed", "model 2.5s · tools 1.5s")
		assert.Equal(t, "rotate-logs #1 · galley", b.eval("document.title").Str)

		b.eval("history.back()")
		b.see("1 of 4")
		b.eval("history.go(-2)")
		b.see("All runs")
		assert.Equal(t, []string{"before", "after"}, b.text("td .name"), "the order is in the link")
	})

	for name, page := range map[string]string{"served": site, "in a report": reportURL(t, results.Query{}, dir+"/after")} {
		b.run(t, "an attempt "+name, func(t *testing.T) {
			b.open(page + failedAttempt)
			b.see("I should see how the files are chosen", "line 60 of")
			assert.NotContains(t, b.text("main")[0], "line 30 of")
			b.click(".fold", "Show 48 more lines")
			b.open(b.eval("location.href").Str)
			b.see("line 30 of")

			b.click(".tabs a", "Tests")
			assert.Equal(t, []string{"✕", "✕", "✓", "✓"}, b.text(".tests .square"))
			b.click(".tabs a", "Patch")
			b.see("schema.sql")
			assert.Equal(t, []string{"12    for old in logs[keep:]:", "1-- a comment, and no header"}, b.text(".diff .removed"))
			b.click(".tabs a", "Files")
			b.until("document.querySelector('.picture img')?.naturalWidth === 30")
			b.click(".tabs a", "Plan")
			b.see("recipe mirror (mirror.star:9)", "task, replaced")
			b.click(".tabs a", "Details")
			b.see("108,000 in · 84,000 read from a cache")
		})

		b.run(t, "search "+name, func(t *testing.T) {
			b.open(page + "#/search")
			b.press("L", "i", "n", "e", " ", "3", "3", "Enter")
			b.click(".place", "line 33 of")
			b.see("Found in 1 step")
			assert.Equal(t, []string{"line 33"}, b.text(".step[data-reveal] mark"))
			b.open(page + "#/search?q=line+33&status=error")
			b.see("Nothing was found")
			b.open(page + "#/search?q=2+failed,+2+passed") // which has colours in it
			b.click(".place", "tests")
			b.see("read from verifier.log", "test_keeps_the_newest")
			b.until("!document.querySelector('.loading')")
			assert.Empty(t, b.text(".found"))
			b.open(page + failedAttempt + "&tab=tests&q=nowhere")
			b.see("No matches on this tab")
		})
	}

	b.run(t, "the grid leads from a regression to two attempts", func(t *testing.T) {
		b.open(site + "#/grid")
		assert.Equal(t, []string{"rotate-logs", "fix-cron", "parse-dates", "slow-query"}, b.text("tbody th"))
		assert.Equal(t, []string{"▼ 1.00", "▲ 1.00"}, b.text(".change"), "an error is no regression")
		b.see("after: over 3 tasks, +0.000", "which could be noise")
		b.click(".change", "▼")
		b.see("They begin with the same 1 command", "s/keep:/:-keep/", "s/keep:/:keep/")
		assert.Equal(t, []string{"4096", "512"}, b.text(".differences pre"))
		b.click("a", "Go to where they part")
		assert.Equal(t, []string{"3", "3"}, b.text("[data-reveal] .id"))
	})

	b.run(t, "the keyboard", func(t *testing.T) {
		b.open(site)
		b.press("j", "j", "k", "Enter")
		b.see("What went wrong")
		b.press("/", "r", "o", "t", "Escape")
		assert.Equal(t, []string{"rotate-logs"}, b.text("td .name"))
		b.press("j", "Enter")
		b.until("document.querySelector('[data-key=n]') && document.querySelector('.verdict')")
		b.press("2")
		b.see("2 failed, 2 passed")
		b.press("n")
		b.see("No judgement: image, in the setup phase", "no such image: db:9")
		b.press("u")
		b.see("What went wrong")

		const background = "getComputedStyle(document.body).backgroundColor"
		b.prefer("dark")
		dark := b.eval(background).Str
		b.prefer("light")
		assert.NotEqual(t, dark, b.eval(background).Str)
		b.press("t")
		assert.Equal(t, dark, b.eval(background).Str)
		b.press("t", "?")
		assert.Contains(t, b.text("dialog[open]")[0], "Up a level")
	})

	b.run(t, "a narrow window never scrolls sideways", func(t *testing.T) {
		b.resize(360, 700)
		defer b.resize(1280, 900)
		pair := "#/pair?run=after&task=rotate-logs&n=1&run2=before"
		for _, link := range []string{"", "#/grid", "#/run?run=after", failedAttempt, failedAttempt + "&tab=plan", pair} {
			b.open(site + link)
			assert.LessOrEqual(t, b.eval("document.documentElement.scrollWidth").Int(), int64(360), link)
		}
	})

	b.run(t, "a long list has pages, and Back returns to its place", func(t *testing.T) {
		b.open(serve(t, manyAttempts(t, t.TempDir(), "many", 25, 10)).URL)
		b.click(".pager a", "Next")
		b.see("101–200 of 250")
		b.click("td .name", "task-18")
		b.see("No conversation")
		b.eval("history.back()")
		b.see("101–200 of 250")
		assert.Greater(t, b.eval("scrollY").Num, 2000.0)
	})

	b.run(t, "empty and damaged folders", func(t *testing.T) {
		dir := t.TempDir()
		server := serve(t, dir)
		b.open(server.URL)
		b.see("No runs to show yet")
		newSample(t, dir, "sound", 1, "a").finish(0, scored(1, 0, 9), object{results.TrajectoryFile: `{"steps": [{"sour`})
		newSample(t, dir, "torn", 1, "a").write(results.RunFile, `{"version": 2, "ta`)
		b.see("torn cannot be shown", "run.json is damaged", "1 of 1")
		b.open(server.URL + "/#/attempt?run=sound&task=a&n=1")
		b.see("Passed", "trajectory.json cannot be read: it is cut short", `{"steps": [{"sour`)
		b.open(server.URL + "/#/attempt?run=sound&task=b&n=1")
		b.see(`this run has no attempt 1 at the task "b"`)
		server.Close()
		b.see("The connection is lost")
	})

	b.run(t, "every stored version", func(t *testing.T) {
		stored := serve(t, storedRuns).URL
		b.open(stored + "/#/attempt?run=v1-whole&task=acme/web-1&n=1")
		b.see("It is one line.", "echo new | tee a.txt", "new, as written", "test_config_changed")
		// Each tab of each run's first attempt is drawn, and a mistake in that would be a complaint.
		drawn := b.eval(`(async () => {
			const get = async (path) => (await fetch("api/" + path)).json();
			const show = async (hash) => {
				location.hash = hash;
				do await ` + painted + `; while (document.querySelector("[aria-busy]"));
			};
			const { runs } = await get("runs");
			for (const { name: run } of runs) {
				const [{ task }] = (await get("run?run=" + run)).attempts;
				await show("/run?run=" + run);
				for (const tab of ["", "tests", "patch", "files", "plan", "details"]) await show("/attempt?" + new URLSearchParams({ run, task, tab }));
			}
			return runs.length;
		})()`)
		assert.Greater(t, drawn.Int(), int64(8))
	})

	b.run(t, "a report's groups", func(t *testing.T) {
		b.open(reportURL(t, results.Query{By: "difficulty"}, storedRuns+"/v2"))
		b.see("By difficulty", "easy", results.NoValue)
	})

	b.run(t, "a task with steps", func(t *testing.T) {
		s := newSample(t, t.TempDir(), "steps", 1, "essay")
		a := scored(0.5, 0, 9)
		a.Steps = []results.Step{{Name: "write", Status: results.Passed}, {Name: "polish", Status: results.Failed, Stopped: "below min_reward"}}
		s.finish(0, a, object{
			"steps/write/trajectory.json": conversation("Draft it.", "Drafted."), "steps/polish/trajectory.json": conversation("Polish it.", "Polished."),
		})
		b.open(serve(t, s.dir).URL)
		b.click("td .name", "essay")
		b.see("below min_reward")
		assert.Equal(t, []string{"Draft it.", "Drafted.", "Polish it.", "Polished."}, b.text(".step pre"))
	})

	b.run(t, "a task whose content changed", func(t *testing.T) {
		dir := t.TempDir()
		for i, name := range []string{"a-failed", "b-same", "c-edited"} {
			s := newSample(t, dir, name, 1, "t")
			s.run.Tasks[0].Digest = fmt.Sprint("sha256:", i/2)
			s.write(results.RunFile, s.run)
			s.finish(0, scored(float64(min(i, 1)), 0, 9), nil)
		}
		site := serve(t, dir).URL
		b.open(site + "/#/attempt?run=a-failed&task=t&n=1")
		b.click("a", "Compare with one that passed")
		b.see("b-same #1", "What differs")
		assert.Contains(t, b.eval("location.hash").Str, "run2=b-same")
		assert.Empty(t, b.text(".notice"))
		b.open(site + "/#/grid")
		b.see("The content of 1 task differs")
		assert.Equal(t, []string{"task differs"}, b.text("td .quiet"))
		b.click("td:last-child .change", "▲")
		b.see("The task's content differs")
	})

	b.run(t, "a rerun with files that cannot be shown", func(t *testing.T) {
		s := newSample(t, t.TempDir(), "r", 1, "a")
		s.finish(0, scored(0, 0, 100), nil)
		require.NoError(t, os.MkdirAll(s.dir+"/replaced/t0", 0o755))
		require.NoError(t, os.Rename(s.dir+"/attempts/t0", s.dir+"/replaced/t0/1"))
		s.finish(0, scored(1, 0, 27), nil)
		require.NoError(t, syscall.Mkfifo(s.dir+"/attempts/t0/1/trajectory.json", 0o644))
		require.NoError(t, os.Symlink("../../../run.json", s.dir+"/attempts/t0/1/verifier.log"))
		for _, page := range []string{serve(t, s.dir).URL, reportURL(t, results.Query{}, s.dir)} {
			b.open(page)
			b.see("include $0.05 and 93.1k tokens for 1 replaced attempt")
			b.click("td .name", "a")
			b.see("3 model replies", "set aside by a rerun, in replaced/t0/1/1")
			assert.Equal(t, []string{"trajectory.json cannot be shown: it is not a plain file"}, b.text(".notice"))
			b.click(".tabs a", "Files")
			b.click(".files a", "verifier.log")
			b.see("a link that leads out")
		}
	})

	b.run(t, "a live run, whose process dies", func(t *testing.T) { followLiveRun(t, b) })
	b.run(t, "hostile text", func(t *testing.T) { showHostileText(t, b) })

	b.run(t, "another site's page", func(t *testing.T) {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<!doctype html><main><a href="%s%s">a shared link</a></main>`, site, failedAttempt)
		}))
		defer other.Close()
		b.open(other.URL)
		assert.False(t, b.eval(`fetch("`+site+`api/runs").then(() => true, () => false)`).Bool())
		image := site + "api/file?run=after&task=rotate-logs&n=1&file=artifacts/chart.png"
		assert.False(t, b.eval(`Object.assign(new Image(), {src: "`+image+`"}).decode().then(() => true, () => false)`).Bool())
		b.eval("document.querySelector('a').click()")
		b.see("Why it failed")
		b.complaints = nil // those of the other page
	})
}

func followLiveRun(t *testing.T, b *browser) {
	s := newSample(t, t.TempDir(), "nightly", 1, "quick", "slow")
	lock := flock.New(filepath.Join(s.dir, ".lock"))
	require.NoError(t, lock.Lock())
	defer lock.Close()
	enter := func(task string) results.Event {
		return results.Event{Kind: results.EventPhase, Task: task, Attempt: 1, Phase: results.PhaseAgent}
	}
	s.record(results.Event{Kind: results.EventStarted}, enter("quick"), enter("slow"))
	b.open(serve(t, s.dir).URL)
	b.see("live", "0 of 2", "Running now")

	first := [3]string{"", "make build", numberedLines(60)}
	s.write("attempts/t1/1/trajectory.json", conversation("Build it.", "", first))
	s.finish(0, scored(1, 0, 9), nil)
	s.record(results.Event{Kind: results.EventFinished, Task: "quick", Attempt: 1},
		results.Event{Kind: results.EventStep, Task: "slow", Attempt: 1, Spent: results.Usage{InputTokens: 1e6, CostUSD: 12.5}})
	b.see("1 of 2", "$12.50", "bash: make build")
	assert.Len(t, b.text(".agent"), 1)

	s.record(results.Event{Kind: results.EventWarning, Message: "the model's service failed"})
	s.write("attempts/t1/1/gateway.log", "HTTP 500; trying again in 1s\nHTTP 500; trying again in 2s\n")
	b.see("the model's service failed")
	b.click(".agent", "slow")
	b.see("the model's service failed", "trying again in 2s")
	b.click(".fold", "Show 48 more lines")
	s.write("attempts/t1/1/trajectory.json", conversation("Build it.", "", first, [3]string{"Now the tests.", "make test", "ok"}))
	b.see("Now the tests.", "line 30 of")
	assert.Equal(t, "Fold", b.eval("document.activeElement.textContent").Str, "an update leaves the focus where it was")

	require.NoError(t, lock.Close())
	b.see("It is not running")
	b.press("u")
	b.see("This run's process is gone", "the model's service failed")
	assert.Empty(t, b.text(".agent"))
}

const hostile = `"><img src=x onerror="window.ran=1"></script><!--<script>window.ran=1</script>&n=2#` + "\x1b[2J\u202e"

func hostileRun(t *testing.T) *sample {
	s := newSample(t, t.TempDir(), "r", 1, hostile)
	s.run.ID, s.run.Warnings, s.run.Request.Model.ID = hostile, []string{hostile}, hostile
	s.write(results.RunFile, s.run)
	a := scored(0, 0, 9)
	a.Reason, a.StopReason, a.Flags = hostile, hostile, []results.Flag{{Kind: hostile, Message: hostile}}
	a.Steps = []results.Step{{Name: hostile, Status: hostile}}
	a.Detail = object{"fail_to_pass": object{"failed": []string{hostile}}}
	s.finish(0, a, object{
		results.TrajectoryFile: conversation(hostile, hostile, [3]string{hostile, hostile, hostile}), results.PatchFile: "+" + hostile + "\xff\x00",
		"page.html":   "<!doctype html><script>window.ran=1</script>",
		"drawing.svg": `<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7" onload="window.ran=1"><script>window.ran=1</script></svg>`,
	})
	return s
}

func showHostileText(t *testing.T, b *browser) {
	s := hostileRun(t)
	site, ref := serve(t, s.dir).URL+"/", "?run=r&n=1&task="+url.QueryEscape(hostile)
	for _, page := range []string{site, reportURL(t, results.Query{}, s.dir)} {
		b.open(page)
		b.click("td .name", "onerror")
		b.see("Why it failed")
		for _, key := range []string{"1", "2", "3", "6", "4"} {
			b.press(key)
			b.until("!document.querySelector('.loading')")
			assert.Contains(t, b.text("[data-tab]")[0], `<script>window.ran=1</script>`, "tab "+key)
			assert.NotContains(t, b.text("main")[0], "\u202e")
		}
		b.until("document.querySelector('img').naturalWidth === 7")
		assert.Len(t, b.text("#app img, #app script"), 1)
		assert.False(t, b.eval("'ran' in window").Bool())
	}
	for _, name := range []string{"page.html", "drawing.svg"} {
		b.call("Page.navigate", object{"url": site + "api/file" + ref + "&file=" + name})
		data, err := os.ReadFile(filepath.Join(s.dir, "attempts/t0/1", name))
		require.NoError(t, err)
		b.until("document.body.textContent === " + jsonText(string(data)))
		assert.False(t, b.eval("'ran' in window").Bool())
	}
	b.complaints = nil // Chromium's own style for plain text is against the policy
}
