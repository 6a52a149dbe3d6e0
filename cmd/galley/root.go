package main

import (
	"github.com/spf13/cobra"

	"github.com/galley/galley/engine"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "galley",
		Short: "Run agent benchmarks in sandboxes, from plans that you can see and test",
		Long: `Run agent benchmarks in sandboxes, from plans that you can see and test.

A benchmark is a set of tasks, a harness is the agent that works on them, and a provider makes their sandboxes. Each task
gets a plan (its image, resources, timeouts and network), which small Starlark recipes may rewrite.`,
		Example: `  galley run demo oracle --run-id first    # three small tasks, with no Docker and no model
  galley summary results/first
  galley plan demo --env docker --explain
  galley list benchmarks`,
		Version:       engine.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		newRunCommand(),
		newRegradeCommand(),
		newPlanCommand(),
		newRecipeCommand(),
		newTaskCommand(),
		newSummaryCommand(),
		newCompareCommand(),
		newExportCommand(),
		newViewCommand(),
		newListCommand(),
		newImagesCommand(),
		newCleanCommand(),
		newSandboxCommand(),
		newEnvCommand(),
	)
	addHelpCommands(root)
	root.CompletionOptions.SetDefaultShellCompDirective(noFiles)
	refuseRepeats(root)
	completeFlags(root)
	return root
}
