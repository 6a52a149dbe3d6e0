package main

import "github.com/spf13/cobra"

func newSandboxInitCommand() *cobra.Command {
	var template, backend string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write .agentkit/sandbox.yaml, with placeholders to fill in",
		Example: `  galley sandbox init -t self-host                     # for AgentKit's cloud
  galley sandbox init -t self-host --backend docker    # or for your own Docker engine`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return envError(envProject(cmd, 0).Init(template, backend))
		},
	}
	cmd.Flags().StringVarP(&template, "template", "t", "self-host", "the project's `type`; there is only one")
	cmd.Flags().StringVar(&backend, "backend", "agentkit", "the `place` where the environment runs: agentkit or docker")
	return cmd
}
