package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/galley/galley/cmd/galley/internal/progress"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/providers"
)

func newTaskShellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell PATH|BENCHMARK",
		Short: "Open a shell in a task's sandbox",
		Long: `Open a shell in a task's sandbox, as an agent would find it.

There, galley-test grades the work so far, as often as you like, and $GALLEY_INSTRUCTION_FILE has the instruction. The sandbox
is removed when you leave. If standard input is not a terminal, the shell runs the commands that it holds.

The exit status is the shell's.`,
		Example: `  echo 'ls; galley-test' | galley task shell demo --task hello-world --solution

  # With Docker:
  galley task shell my-task
  galley task shell swebench_verified --task pallets__flask-5014`,
	}
	request := addTaskFlags(cmd)
	cmd.Flag("task").Usage = "the task's `id`, where there are several"
	var how engine.ShellOptions
	cmd.Flags().BoolVar(&how.Solution, "solution", false, "run the reference solution first")
	cmd.Flags().StringVar(&how.Step, "step", "", "the `name` of the step to stop at, after the solutions of those before it (default: the first)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts, err := request.taskOptions(cmd, args[0])
		if err != nil {
			return err
		}
		surviveClosedPipes()
		screen := &screen{to: cmd.ErrOrStderr()}
		how.Stdin, how.Stdout, how.Stderr = os.Stdin, cmd.OutOrStdout(), screen
		if term.IsTerminal(int(os.Stdin.Fd())) {
			how.Terminal = screen.handOver
		}
		display := progress.Lines(screen)
		opts.OnEvent = func(e engine.Event) {
			if e.Kind == engine.EventNote || e.Kind == engine.EventWarning || e.Kind == engine.EventRetry {
				display.Event(e)
			}
		}
		status, err := engine.TaskShell(cmd.Context(), opts, how)
		if _, refused := errors.AsType[*engine.PreflightError](err); refused {
			return err
		} else if err != nil {
			return failure{err}
		} else if status != 0 {
			return exitStatus(status)
		}
		return nil
	}
	return cmd
}

// screen is galley's own output, while the user's terminal may be the sandbox's.
type screen struct {
	to io.Writer
	// raw is true while the terminal does not start a new line at its left edge.
	raw atomic.Bool
}

func (s *screen) Write(p []byte) (int, error) {
	if !s.raw.Load() {
		return s.to.Write(p)
	}
	_, err := s.to.Write(bytes.ReplaceAll(p, []byte("\n"), []byte("\r\n")))
	return len(p), err
}

// handOver passes on every key, Ctrl-C too, and every change of size, until release is called.
func (s *screen) handOver() (_ providers.Terminal, release func(), _ error) {
	fd := int(os.Stdin.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return providers.Terminal{}, nil, err
	}
	s.raw.Store(term.IsTerminal(int(os.Stderr.Fd())))
	size := func() (now providers.TerminalSize) {
		now.Columns, now.Rows, _ = term.GetSize(fd) // or else it is not known
		return now
	}
	signals, resized, released := make(chan os.Signal, 1), make(chan providers.TerminalSize), make(chan struct{})
	signal.Notify(signals, syscall.SIGWINCH)
	go func() {
		for range signals {
			select {
			case resized <- size():
			case <-released:
			}
		}
	}()
	return providers.Terminal{In: os.Stdin, Out: os.Stdout, Size: size(), Resized: resized}, func() {
		signal.Stop(signals)
		close(signals)
		close(released)
		s.raw.Store(false)
		_ = term.Restore(fd, before) // it fails only for a terminal that has gone
	}, nil
}
