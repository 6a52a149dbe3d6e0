package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/progress"
	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
)

func newRunCommand() *cobra.Command {
	var request requestFlags
	cmd := &cobra.Command{
		Use:   "run BENCHMARK HARNESS [MODEL]",
		Short: "Run tasks and score them",
		Long: `Run tasks and score them.

HARNESS is the agent, and MODEL is the name of its model, if it calls one. "galley list" gives the benchmarks, harnesses
and providers. The results go to a new folder under --results-dir, which "galley summary" reads.

Every task is planned and checked before any sandbox starts. The exit status is 0 whatever the agent scored, 1 if some
attempt ended in an error, and 2 if the run was refused.`,
		Example: `  galley run demo oracle

  # With Docker: does this task's reference patch pass?
  galley run swebench_verified oracle --task pallets__flask-5014

  # Put your model's name for MODEL, and export the two variables.
  galley run terminal_bench_2 terminus2 MODEL --k 3 --env-params 'resources.memory_limit_mb: 8G' \
    --model-base-url "$MODEL_BASE_URL" --model-api-key '${MODEL_API_KEY}'`,
		ValidArgsFunction: completeRequest,
		Args:              arguments(2, 3),
	}
	request.addTo(cmd)
	format := addFormatFlag(cmd, report.Text, report.JSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts, err := request.options(cmd, args)
		if err != nil {
			return err
		}
		return run(cmd, opts, *format)
	}
	return cmd
}

func run(cmd *cobra.Command, opts engine.Options, format string) error {
	// A closed pipe, as in "galley run | head", must not kill galley with its sandboxes running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if opts.Concurrency >= 200 && os.Getenv("GOGC") == "" {
		// Such a run mostly waits, and Go would double the memory that its connections and goroutines hold.
		debug.SetGCPercent(40)
	}

	display := progress.New(cmd.Context(), cmd.ErrOrStderr())
	opts.Drivers, opts.OnEvent = drivers(), display.Event
	summary, err := engine.Run(cmd.Context(), opts)
	display.Close()
	if _, refused := errors.AsType[*engine.PreflightError](err); refused {
		return err
	}
	if summary == nil {
		return failure{err}
	}

	stdout := cmd.OutOrStdout()
	err = errors.Join(err, report.Write(stdout, summary, report.Options{Format: format, Color: progress.Color(stdout)}))
	if summary.Errors+summary.Pending > 0 {
		if format != report.Text {
			stdout = cmd.ErrOrStderr()
		}
		fmt.Fprintf(stdout, "\nTo resume, running what is pending or was not the agent's fault:\n  %s\n",
			resumeCommand(os.Args, summary.RunID))
	}
	if err != nil || summary.Errors+summary.Pending > 0 {
		return failure{err}
	}
	return nil
}
