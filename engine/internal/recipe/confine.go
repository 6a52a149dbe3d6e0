package recipe

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

const outOfMemory = "out of memory"

// confine bounds the memory of this process, which must be a worker.
func confine(limits Limits) error {
	budget := limits.MemoryMB << 20
	debug.SetMemoryLimit(budget / 2)
	debug.SetGCPercent(400) // little stays alive from task to task, so the default collects far too often
	debug.SetMaxStack(int(budget / 8))
	go watch(os.Getppid(), uint64(budget))
	if runtime.GOOS != "linux" { // macOS does not enforce RLIMIT_AS, which leaves watch
		return nil
	}
	// The limit is on top of the address space in use, since Starlark reserves 4 GiB for its integers.
	statm, err := os.ReadFile("/proc/self/statm")
	var pages uint64
	if err == nil {
		_, err = fmt.Sscan(string(statm), &pages)
	}
	var limit syscall.Rlimit
	if err == nil {
		err = syscall.Getrlimit(syscall.RLIMIT_AS, &limit)
	}
	if err == nil {
		limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+uint64(budget))
		limit.Max = limit.Cur
		err = syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
	}
	if err != nil {
		return fmt.Errorf("limiting memory: %w", err)
	}
	return nil
}

// watch ends a worker that is over its budget, or whose parent was killed while it was too busy to see its input end.
func watch(parent int, budget uint64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	period := 10 * time.Millisecond
	if runtime.GOOS == "linux" {
		period = 250 * time.Millisecond
	}
	for range time.Tick(period) {
		if os.Getppid() != parent {
			os.Exit(1)
		}
		if metrics.Read(samples); samples[0].Value.Uint64()-samples[1].Value.Uint64() > budget {
			fmt.Fprintln(os.Stderr, outOfMemory)
			os.Exit(1)
		}
	}
}
