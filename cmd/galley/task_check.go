package main

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/progress"
	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/soundness"
)

func newTaskCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check PATH|BENCHMARK",
		Short: "Show that tasks pass with their solutions, and only with real work",
		Long: `Show that tasks pass with their solutions, and only with real work.

PATH is a task in Harbor's format, or a folder of them. A BENCHMARK is any that has reference solutions. For each task it
checks the files, that the oracle passes, that doing nothing fails, and that repeats agree. It then tries known cheats, graded
as a runner without galley's guards would grade them. One that passes is shown, and by default leaves the task sound.

The exit status is 1 unless every task is sound, and 2 if the check was refused. The report tells a task that is unsound
from one that the infrastructure kept from being checked, and gives the flags that leave the broken ones out of a run.`,
		Example: `  galley task check demo

  # With Docker:
  galley task check my-tasks -k 5 --format junit > tasks.xml
  galley task check swebench_verified --task 'pallets__*' --cheats skip`,
	}
	request := addTaskFlags(cmd, "exclude", "limit", "shard", "k", "task-concurrency", "max-retries", "starts-per-second", "results-dir", "run-id")
	k := cmd.Flag("k")
	k.Usage, k.DefValue = "run the oracle, and do nothing, `N` times at each task", "2"
	cmd.Flag("run-id").Usage = "the `name` of the folder for the check's runs (default: the time and \"check\")"
	var how soundness.Options
	cmd.Flags().BoolVar(&how.FilesOnly, "files-only", false, "check the files and the plans, and start no sandbox")
	cheats := &choice{"show", []string{"show", "fail", "skip"}}
	cmd.Flags().Var(cheats, "cheats", "`what` to do about cheats: show those that pass, fail a task that one passes, or skip them")
	_ = cmd.RegisterFlagCompletionFunc("cheats", cobra.FixedCompletions(cheats.known, noFiles))
	format := addFormatFlag(cmd, report.Text, report.JSON, report.JUnit)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		how.SkipCheats, how.FailOnCheats = cheats.value == "skip", cheats.value == "fail"
		if how.FilesOnly && how.FailOnCheats {
			return errors.New("--cheats fail needs sandboxes, and --files-only starts none")
		}
		opts, err := request.taskOptions(cmd, args[0])
		if err != nil {
			return err
		}
		if !k.Changed {
			opts.K = 0 // a config's is for agents
		}
		surviveClosedPipes()
		opts.OnEvent = eachRunsLines(cmd.ErrOrStderr())
		found, err := engine.CheckTasks(cmd.Context(), opts, how)
		if found == nil {
			return err
		}
		if *format != report.JSON {
			printWarnings(cmd, found.Warnings)
		}
		err = errors.Join(err, report.WriteCheck(cmd.OutOrStdout(), found, *format))
		if err != nil || slices.ContainsFunc(found.Tasks, func(t *soundness.Task) bool { return t.Verdict != soundness.Sound }) {
			return failure{err}
		}
		return nil
	}
	return cmd
}

// eachRunsLines shows several runs, one after another, with a line for each attempt.
func eachRunsLines(w io.Writer) func(engine.Event) {
	display := progress.Lines(w)
	return func(e engine.Event) {
		if e.Kind == engine.EventStarted {
			display = progress.Lines(w)
		}
		if e.Kind != engine.EventPhase {
			display.Event(e)
		}
	}
}
