package main

import (
	"time"

	"github.com/spf13/cobra"
)

func newEnvDeleteCommand() *cobra.Command {
	var yes bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Delete the recorded Runtimes",
		Long: `Delete the Runtimes that .agentkit/environment.yaml records, those that --force-new replaced among them, and then
that file. With the docker back end, their sessions' workspaces go too. The Tool and the IAM role stay.`,
		Example: "  galley env delete --yes",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return envError(envProject(cmd, timeout).Delete(cmd.Context(), confirmation(cmd, yes)))
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	addWaitFlag(cmd, &timeout)
	return cmd
}
