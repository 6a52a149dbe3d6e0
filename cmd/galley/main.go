// Galley runs agent benchmarks in sandboxes, from plans that Starlark recipes shape.
//
// This package parses commands, reads config files and wires drivers in. The work is done by packages engine and envstate.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	ctx := untilSignal()
	root := newRootCommand()
	os.Exit(exitCode(ctx, root, os.Args, root.ExecuteContext(ctx)))
}

// untilSignal returns a context that the first signal ends, so that commands clean up. A second exits at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		first := interruption{(<-signals).(syscall.Signal)}
		cancel(first)
		// A wrapper such as make or timeout may pass on a signal that galley got too.
		since := time.Now()
		for range signals {
			if time.Since(since) > time.Second {
				fmt.Fprintln(os.Stderr, "galley: stopped before cleaning up; galley clean removes what is left")
				os.Exit(first.code())
			}
		}
	}()
	return ctx
}

// surviveClosedPipes is for commands that start sandboxes: a closed pipe, as in "galley run | head", must not kill galley
// while they run. Ignoring the signal would not do, as the programs that galley starts would inherit that.
func surviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
