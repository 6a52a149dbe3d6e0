package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// largeHeap is the memory in use above which it matters more than the time that collecting garbage takes.
const largeHeap = 48 << 20

// collectOften keeps Go from letting garbage double the memory in use, unless the user has said how it is to collect.
func collectOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

// collectOftenOnceLarge looks at the heap after each collection, until it is large.
func collectOftenOnceLarge() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if metrics.Read(live); live[0].Value.Uint64() > largeHeap {
		collectOften()
		return
	}
	runtime.AddCleanup(new(*int), func(struct{}) { collectOftenOnceLarge() }, struct{}{})
}
