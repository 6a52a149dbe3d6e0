package cloudtest

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/testenv"
)

// Scale has the built command hold 1,000 sandboxes at once, at the provider's default pace, which takes about four
// minutes. Commands do nothing. The memory is that of the command alone, as the fake is in this process.
func (c Target) Scale(b *testing.B) {
	const n = 1000
	binary, path := testenv.Galley(b, runtime.GOOS), Tasks(b, n, ":")
	for b.Loop() {
		s := NewService(b, NewIdle(n))
		run := c.galley(b, binary, s).start("run", "harbor", "oracle", "--path", path, "--task-concurrency", fmt.Sprint(n))
		require.Equal(b, summary{Passed: n}, run.exits(0).summary())
		require.Len(b, s.All(), n)
		require.Empty(b, s.Live())

		peak := float64(run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		if runtime.GOOS == "linux" {
			peak *= 1024
		}
		b.ReportMetric(peak/1e6, "peak-MB")
		b.ReportMetric(float64(len(s.Arrivals()))/n, "calls/attempt")
		b.ReportMetric(busiestMinute(s.Arrivals(Create)), "peak-creates/min")
		b.ReportMetric(busiestMinute(s.Arrivals()), "peak-calls/min")
	}
}

func busiestMinute(times []time.Time) float64 {
	most, first := 0, 0
	for last, at := range times {
		for at.Sub(times[first]) >= time.Minute {
			first++
		}
		most = max(most, last-first+1)
	}
	return float64(most)
}
