package main

import "github.com/spf13/cobra"

func newEnvStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Ask for the statuses of the Tool and the Runtime, save them and print them",
		Long: `Ask for the statuses of the Tool and the Runtime, save them in .agentkit/environment.yaml and print them as JSON.

The status is "ready" only when both are Ready. The exit status is 0 whatever they are.`,
		Example: "  galley env status | jq -r .status",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := envProject(cmd, 0).Status(cmd.Context())
			return printRecord(cmd, state, err)
		},
	}
}
