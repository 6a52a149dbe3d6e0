package main

import "github.com/spf13/cobra"

func newSandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Set up the Tool of a Claude self-hosted environment",
		Long: `Set up the Tool of a Claude self-hosted environment: the image in which Claude's tool calls run.

"galley env" then creates the Runtime that uses it. Benchmarks need neither.`,
		Example: `  galley sandbox init -t self-host
  $EDITOR .agentkit/sandbox.yaml    # fill in the placeholders
  galley sandbox create`,
		RunE: helpOrUnknown,
	}
	cmd.AddCommand(newSandboxInitCommand(), newSandboxCreateCommand(), newSandboxDeleteCommand())
	return cmd
}
