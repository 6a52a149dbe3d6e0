package main

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/progress"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/results/report"
)

func newPlanCommand() *cobra.Command {
	var request requestFlags
	cmd := &cobra.Command{
		Use:     "plan BENCHMARK [HARNESS [MODEL]]",
		Short:   "Print the plans, and start nothing",
		Example: `  galley plan demo --env docker --recipe-dir ./company_recipes`,
		Args:    arguments(1, 3),
	}
	request.addTo(cmd)
	format := addFormatFlag(cmd, report.Text, report.JSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts, err := request.options(cmd, args)
		if err != nil {
			return err
		}
		return printPlans(cmd, opts, *format)
	}
	return cmd
}

func printPlans(cmd *cobra.Command, opts engine.Options, format string) error {
	lines := progress.Lines(cmd.ErrOrStderr())
	opts.OnEvent = lines.Event
	plans, err := engine.Plan(cmd.Context(), opts)
	if err != nil {
		return err
	}
	for _, warning := range plans.Warnings {
		lines.Event(engine.Event{Kind: engine.EventWarning, Message: warning.String()})
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	for _, task := range plans.Tasks {
		if format == report.JSON {
			if err := printJSON(out, task.Plan); err != nil {
				return err
			}
			continue
		}
		fmt.Fprintln(out, report.Plain(task.Plan.Task))
		for _, leaf := range task.Plan.Leaves() {
			fmt.Fprintln(out, report.Plain(fmt.Sprintf("  %s: %v", leaf.Field, leaf.Value)))
		}
	}
	return out.Flush()
}
