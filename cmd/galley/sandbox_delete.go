package main

import "github.com/spf13/cobra"

func newSandboxDeleteCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete",
		Short:   "Delete the Tool that .agentkit/sandbox.yaml records",
		Example: "  galley env delete --yes && galley sandbox delete --yes",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return envError(envProject(cmd, 0).DeleteTool(cmd.Context(), confirmation(cmd, yes)))
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}
