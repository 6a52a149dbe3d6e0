package view

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/testdata/testenv"
)

// manyAttempts is a run in which 50 attempts went at a time.
func manyAttempts(t testing.TB, parent, id string, tasks, k int) string {
	var ids []string
	var plans strings.Builder
	for i := range tasks {
		ids = append(ids, fmt.Sprint("task-", i))
		fmt.Fprintf(&plans, `{"task": "task-%d", "provider": "docker", "image": "%s/task-%[1]d"}`+"\n", i, id)
	}
	s := newSample(t, parent, id, k, ids...)
	s.write("plans.jsonl", plans.String())
	for i := range tasks * k {
		period := len(id) - 1 // so that two runs differ
		a := scored(float64(i%period%2), float64(i/50*100), float64(60+i%40))
		a.Number = i%k + 1
		s.finish(i/k, a, nil)
	}
	return s.dir
}

// BenchmarkViewerGrowth asks a server that has read nothing yet for each page's data, in a folder of two runs.
func BenchmarkViewerGrowth(b *testing.B) {
	dirs, top := map[int]string{}, b.TempDir()
	for _, page := range []string{"runs", "run?run=base", "comparison?base=base&run=other", "search?run=base&q=absent"} {
		name, _, _ := strings.Cut(page, "?")
		testenv.Growth(b, name+"/attempts", 1000, "attempt", func(b *testing.B, attempts int) (int, func()) {
			if dirs[attempts] == "" {
				dirs[attempts] = filepath.Join(top, fmt.Sprint(attempts))
				manyAttempts(b, dirs[attempts], "base", attempts/2, 2)
				manyAttempts(b, dirs[attempts], "other", attempts/2, 2)
			}
			return attempts, func() {
				response, err := http.Get(serve(b, dirs[attempts]).URL + "/api/" + page)
				require.NoError(b, err)
				defer response.Body.Close()
				_, _ = io.Copy(io.Discard, response.Body)
				require.Equal(b, http.StatusOK, response.StatusCode)
			}
		})
	}
}

// BenchmarkOpen times a page in Chromium, from the start of its navigation until its content is painted.
// A "first" opening is from a server that has read nothing yet.
func BenchmarkOpen(b *testing.B) {
	chromium := newBrowser(b)
	long := newSample(b, b.TempDir(), "long", 1, "a")
	var steps [][3]string
	for i := range 499 {
		steps = append(steps, [3]string{numberedLines(5), fmt.Sprint("cat file-", i), numberedLines(80)})
	}
	long.finish(0, scored(0, 0, 9), object{results.TrajectoryFile: conversation("Read it all.", "", steps...)})

	chromium.call("Page.enable", nil)
	chromium.call("Page.addScriptToEvaluateOnNewDocument", object{"source": `
		window.opened = new Promise((done) => new MutationObserver(() => {
			if (document.querySelector(".timeline, .step:nth-child(500)")) done(` + painted + `);
		}).observe(document, { childList: true, subtree: true }))`})
	for _, c := range []struct{ name, dir, link string }{
		{"10000 attempts", manyAttempts(b, b.TempDir(), "many", 2000, 5), "/#/run?run=many"},
		{"500 steps", long.dir, "/#/attempt?run=long&task=a&n=1"},
	} {
		for _, when := range []string{"first", "again"} {
			b.Run(c.name+"/"+when, func(b *testing.B) {
				chromium.t = b
				server, total := serve(b, c.dir), 0.0
				chromium.open(server.URL + c.link)
				for b.Loop() {
					if when == "first" {
						server = serve(b, c.dir)
					}
					chromium.open(server.URL + c.link)
					total += chromium.eval("opened").Num
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(total/float64(b.N), "ms/open")
			})
		}
	}
}
