package testenv

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// Growth measures work at its usual size and at ten times that. prepare returns the work for a size, and how many units it
// has. The figures are for one unit, so they stay level if the cost is linear. They hold on a busy machine too, as they
// are CPU time, with that of the child processes that have ended, and the bytes that this process allocates.
func Growth(b *testing.B, name string, usual int, unit string, prepare func(b *testing.B, size int) (units int, work func())) {
	for _, size := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprintf("%s=%d", name, size), func(b *testing.B) {
			units, work := prepare(b, size)
			cpu, allocated := spent()
			for b.Loop() {
				work()
			}
			cpuAfter, allocatedAfter := spent()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric((cpuAfter-cpu).Seconds()*1e6/float64(b.N*units), "cpu-µs/"+unit)
			b.ReportMetric(float64(allocatedAfter-allocated)/1e3/float64(b.N*units), "KB/"+unit)
		})
	}
}

func spent() (cpu time.Duration, allocated uint64) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // it fails only for an unknown who
		cpu += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return cpu, stats.TotalAlloc
}
