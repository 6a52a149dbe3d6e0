package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/galley/galley/envstate"
)

func newEnvCreateCommand() *cobra.Command {
	var options envstate.CreateOptions
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Create the Runtime (billable in AgentKit's cloud), and wait until it is ready",
		Long: `This creates a billable Runtime, and may create an IAM role, for the Tool, region and environment that
.agentkit/sandbox.yaml names. With the docker back end it starts a container instead, which is given the Docker socket.

Each step is saved in .agentkit/environment.yaml, which is printed as JSON at the end. If the command is cut short, run
it again: it makes no second Runtime.`,
		Example: "  galley env create\n  galley env create --tool-id TOOL_ID --force-new",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := envProject(cmd, timeout).Create(cmd.Context(), options)
			return printRecord(cmd, state, err)
		},
	}
	cmd.Flags().StringVar(&options.ToolID, "tool-id", "", "the Tool's `id`, in place of self_host.sandbox.id")
	cmd.Flags().BoolVar(&options.ForceNew, "force-new", false,
		"create a Runtime although one is recorded; the old one costs money until it is deleted")
	addWaitFlag(cmd, &timeout)
	return cmd
}
