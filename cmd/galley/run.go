package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/progress"
	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/results"
)

func newRunCommand() *cobra.Command {
	var request requestFlags
	cmd := &cobra.Command{
		Use:   "run BENCHMARK HARNESS [MODEL]",
		Short: "Run tasks and score them",
		Long: `Run tasks and score them.

HARNESS is the agent, and MODEL is the name of its model, if it calls one. "galley list" gives the benchmarks, harnesses
and providers. A package that --recipe-dir names may bring benchmarks and harnesses of its own. The results go to a new
folder under --results-dir, which "galley summary" reads.

With -f FILE it makes an experiment: a run for each of the file's benchmarks, harnesses and models, all under one set of
limits. The file's other keys are these flags, with _ for -, and a flag that you type beats its key.

With --reuse ID it needs no other argument: it goes on with that run or experiment, as it was asked for.

Every task is planned and checked before any sandbox starts. The exit status is 0 whatever the agent scored, 1 if some
attempt ended in an error, and 2 if the run was refused.`,
		Example: `  galley run demo oracle

  # With Docker: does this task's reference patch pass?
  galley run swebench_verified oracle --task pallets__flask-5014

  # Put your model's name for MODEL, and export the two variables.
  galley run terminal_bench_2 terminus2 MODEL --k 3 --env-params 'resources.memory_limit_mb: 8G' \
    --model-base-url "$MODEL_BASE_URL" --model-api-key '${MODEL_API_KEY}'

  # Two agents side by side.
  echo '{benchmark: demo, harnesses: [oracle, nop]}' > experiment.yaml && galley run -f experiment.yaml

  # Go on with a run, with a second attempt at each task.
  galley run demo oracle --run-id first && galley run --reuse first -k 2`,
		ValidArgsFunction: completeRequest,
		Args:              orByFlags(arguments(2, 3)),
	}
	addFileFlag(cmd)
	request.addTo(cmd)
	output := addOutputFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts, experiment, err := request.read(cmd, args)
		if err != nil {
			return err
		} else if experiment != nil {
			return experiment.run(output)
		}
		return run(cmd, opts, output, engine.Run)
	}
	return cmd
}

// orByFlags lets a command have no arguments if its flags name a run or an experiment.
func orByFlags(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if fromFile := cmd.Flags().Changed(fileFlag); fromFile && len(args) > 0 {
			return fmt.Errorf("-f takes the benchmarks, harnesses and models from its file: leave out %.100q", args[0])
		} else if fromFile || len(args) == 0 && cmd.Flags().Changed("reuse") {
			return nil
		}
		return check(cmd, args)
	}
}

// outputFlags say how a run shows its progress and its report.
type outputFlags struct{ format, progress *string }

func addOutputFlags(cmd *cobra.Command, moreFormats ...string) outputFlags {
	format := addFormatFlag(cmd, append([]string{report.Text, report.JSON}, moreFormats...)...)
	c := &choice{report.Text, []string{report.Text, report.JSON}}
	cmd.Flags().Var(c, "progress", "the `form` of progress on standard error: text, or json for the lines of events.jsonl")
	_ = cmd.RegisterFlagCompletionFunc("progress", cobra.FixedCompletions(c.known, noFiles))
	return outputFlags{format, &c.value}
}

func run(cmd *cobra.Command, opts engine.Options, output outputFlags,
	carryOut func(context.Context, engine.Options) (*results.Summary, error),
) error {
	display := beginRun(cmd, output, opts.Concurrency)
	opts.Drivers, opts.OnEvent = drivers(), display.Event
	summary, err := carryOut(cmd.Context(), opts)
	display.Close()
	if _, refused := errors.AsType[*engine.PreflightError](err); refused {
		return err
	}
	if summary == nil {
		return failure{err}
	}

	stdout := cmd.OutOrStdout()
	err = errors.Join(err, report.Write(stdout, summary, report.Options{Format: *output.format, Color: progress.Color(stdout)}))
	return endRun(cmd, output, []*results.Summary{summary}, err, func() string {
		var stored results.Settings
		if folder, err := results.Read(summary.Dirs[0]); err == nil {
			stored = *folder.Run.Settings
		}
		return resumeCommand(os.Args, summary.Dirs[0], stored)
	})
}

// beginRun makes the process ready for a run or an experiment, and returns its display.
func beginRun(cmd *cobra.Command, output outputFlags, concurrency int) progress.Display {
	surviveClosedPipes()
	if concurrency >= 200 { // such a run mostly waits, and its connections and goroutines hold much
		collectOften()
	} else {
		collectOftenOnceLarge()
	}
	if *output.progress == report.JSON {
		return progress.JSON(cmd.ErrOrStderr())
	}
	return progress.New(cmd.Context(), cmd.ErrOrStderr())
}

// notes returns the display for a command that starts no attempt.
func notes(cmd *cobra.Command) progress.Display {
	if cmd.Flags().Lookup("progress").Value.String() == report.JSON {
		return progress.JSON(cmd.ErrOrStderr())
	}
	return progress.Lines(cmd.ErrOrStderr())
}

// endRun follows the report with the command that resumes, if there is something to resume, and gives the command's error.
func endRun(cmd *cobra.Command, output outputFlags, runs []*results.Summary, err error, resume func() string) error {
	mayResume := func(a results.Attempt) bool {
		return a.Status == results.Pending || a.Error != nil && !report.IsVoided(a)
	}
	if slices.ContainsFunc(runs, func(s *results.Summary) bool { return slices.ContainsFunc(s.Attempts, mayResume) }) {
		to := cmd.OutOrStdout()
		if *output.format != report.Text && *output.progress == report.JSON { // both streams are for programs
			to = io.Discard
		} else if *output.format != report.Text {
			to = cmd.ErrOrStderr()
		}
		fmt.Fprintf(to, "\nTo resume, running what is pending or was not the agent's fault:\n  %s\n", resume())
	}
	if err != nil || slices.ContainsFunc(runs, func(s *results.Summary) bool { return s.Errors+s.Pending > 0 }) {
		return failure{err}
	}
	return nil
}
