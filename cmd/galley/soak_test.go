package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/testdata/testenv"
)

var (
	soakAttempts = flag.Int("soak-attempts", 16, "the size of TestSoak")
	soakSeed     = flag.Uint64("soak-seed", 1, "the seed of TestSoak's kills")
)

// TestSoak kills galley at random moments, and resumes it until the run ends. It then does the same to a regrade of that
// run, with tests that want the other answers.
func TestSoak(t *testing.T) {
	t.Parallel()
	onEachProvider(t, func(t *testing.T, provider string) {
		const separate = "artifacts = ['/app']\n[environment]\nworkdir = '/app'\n[verifier]\nenvironment_mode = 'separate'\n"
		tasks, mended, passes := map[string]testenv.Task{}, map[string]testenv.Task{}, map[string]bool{}
		var flags []string
		for i := range *soakAttempts / 2 {
			id, answer := fmt.Sprintf("task-%03d", i), i
			if passes[id] = i%3 != 0; !passes[id] {
				answer = -1
			}
			// The solution appends, so it fails if it ever runs twice in one sandbox.
			task := testenv.Task{Solve: fmt.Sprintf("sleep 0.1; echo %d >>answer", answer), Test: fmt.Sprintf(`[ "$(cat answer)" = %d ]`, i)}
			if i%2 == 0 {
				task.Settings = separate
			}
			tasks[id] = task
			if task.Settings == "" && provider != "docker" { // which alone can keep a sandbox's files
				flags = append(flags, "--exclude", id)
			} else {
				task.Test = `[ "$(cat answer)" = -1 ]`
			}
			mended[id] = task
		}
		random := rand.New(rand.NewPCG(*soakSeed, 0))
		run := newJob(t, provider, tasks, "--k", "2", fmt.Sprint("--keep-work=", provider == "docker"))
		soak(t, run, random, 40, func(id string) bool { return passes[id] })

		before := map[string]string{}
		requireResultsKept(t, run, before)
		regrade := &job{provider: provider, id: run.id + "-again", results: run.results}
		regrade.args = append([]string{"regrade", run.dir(), "--path", testenv.Tasks(t, mended)}, flags...)
		soak(t, regrade, random, 14, func(id string) bool { return passes[id] == (mended[id].Test == tasks[id].Test) })
		requireResultsKept(t, run, before)
		events, err := os.ReadFile(filepath.Join(regrade.dir(), results.EventsFile))
		require.NoError(t, err)
		assert.NotContains(t, string(events), `"kind":"phase","task":"task-000","attempt":1,"phase":"agent"`)
		assert.Contains(t, string(events), `"kind":"phase","task":"task-000","attempt":1,"phase":"verifier"`)
		assert.Len(t, regrade.summary(t).Changed, *soakAttempts-len(flags))
	})
}

// soak lets each galley print up to so many lines before it is killed.
func soak(t *testing.T, j *job, random *rand.Rand, lines int, passes func(id string) bool) {
	kept, kills := map[string]string{}, 0
	for ; ; kills++ {
		require.Less(t, kills, 20**soakAttempts, "the run makes no headway")
		p := begin(t, j.command())
		// Counting lines, not time, keeps the kills spread over the run on a machine of any speed.
		if killAfter(p, random.IntN(lines), time.Duration(random.IntN(50))*time.Millisecond); p.wait() >= 0 {
			require.Zero(t, p.wait(), p)
			break
		}
		requireResultsKept(t, j, kept)
	}

	requireResultsKept(t, j, kept)
	s := j.summary(t)
	require.Len(t, kept, *soakAttempts)
	require.Equal(t, *soakAttempts, s.Passed+s.Failed)
	for _, a := range s.Attempts {
		assert.Equal(t, passes(a.Task), a.Status == results.Passed, "%s #%d", a.Task, a.Number)
	}
	assert.Empty(t, j.sandboxes(t))
	assert.Positive(t, kills)
	t.Logf("%s: %d attempts, %d kills", j.args[0], s.Total, kills)
}

func killAfter(p *process, lines int, then time.Duration) {
	for strings.Count(p.String(), "\n") < lines {
		select {
		case <-p.exited:
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
	time.Sleep(then)
	if !strings.Contains(p.String(), "\nresults in ") { // the closing report's own lines must not keep the run from ending
		_ = p.cmd.Process.Kill()
	}
}

// requireResultsKept checks that no result has been lost or rewritten, and adds the new ones to kept.
func requireResultsKept(t *testing.T, j *job, kept map[string]string) {
	files, err := filepath.Glob(filepath.Join(j.dir(), "attempts/*/*/result.json"))
	require.NoError(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.True(t, json.Valid(data), file)
		if before, ok := kept[file]; ok {
			require.Equal(t, before, string(data))
		}
		kept[file] = string(data)
	}
	require.Len(t, files, len(kept))
}

// BenchmarkHugeOutput reports galley's peak memory with 500 MB of output. Run it alone: Linux gives a child at least
// the peak of its parent.
func BenchmarkHugeOutput(b *testing.B) {
	for _, provider := range []string{"host_process", "docker"} {
		b.Run(provider, func(b *testing.B) {
			for b.Loop() {
				p := begin(b, newJob(b, provider, map[string]testenv.Task{"a": {Solve: "yes | head -c 500000000"}}).command())
				require.Zero(b, p.wait(), p)
				b.ReportMetric(float64(p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, "peak-MB") // Linux counts KiB
			}
		})
	}
}
