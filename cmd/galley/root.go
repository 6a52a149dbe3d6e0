package main

import (
	"github.com/spf13/cobra"

	"github.com/galley/galley/engine"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "galley",
		Short: "Run agent benchmarks in sandboxes, from plans that you can see and test",
		Example: `  galley run demo oracle
  galley plan terminal_bench_2 --path ./terminal-bench-2 --recipe-dir ./company_recipes --diff
  galley summary results/RUN_ID`,
		Version:       engine.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		newRunCommand(),
		newPlanCommand(),
		newRecipeCommand(),
		newSummaryCommand(),
		newListCommand(),
		newCleanCommand(),
		newSandboxCommand(),
		newEnvCommand(),
	)
	return root
}
