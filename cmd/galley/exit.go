package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/galley/galley/cmd/galley/internal/report"
)

// A command's plain error is a refusal, exit 2: nothing was started. One that got further returns a failure.

// failure is exit 1. If it wraps no error, the command has said all that there is to say.
type failure struct{ err error }

func (f failure) Error() string {
	if f.err == nil {
		return ""
	}
	return f.err.Error()
}

func (f failure) Unwrap() error { return f.err }

// interruption is the cause with which a signal ends the command's context.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return "stopped by a signal: " + i.signal.String() }

func (i interruption) code() int { return 128 + int(i.signal) }

// exitCode prints a command's error, and is the one place that picks the exit code.
func exitCode(ctx context.Context, stderr io.Writer, err error) int {
	if err == nil {
		return 0
	}
	code := 2
	if signal, ok := errors.AsType[interruption](context.Cause(ctx)); ok {
		code, err = signal.code(), signal
	} else if _, ok := errors.AsType[failure](err); ok {
		code = 1
	}
	if err.Error() != "" {
		fmt.Fprintln(stderr, "galley:", report.Plain(err.Error()))
	}
	return code
}
