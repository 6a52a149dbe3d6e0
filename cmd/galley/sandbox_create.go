package main

import (
	"time"

	"github.com/spf13/cobra"
)

func newSandboxCreateCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Create the Tool, and record its id in .agentkit/sandbox.yaml",
		Long: `Create the Tool, record its id in .agentkit/sandbox.yaml, wait until it is ready and print it as JSON.

If the file names a Tool already, no other is created.`,
		Example: `  galley sandbox init -t self-host --backend docker
  $EDITOR .agentkit/sandbox.yaml    # the image, the environment's id and its key
  galley sandbox create`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			tool, err := envProject(cmd, timeout).CreateTool(cmd.Context())
			return printRecord(cmd, tool, err)
		},
	}
	addWaitFlag(cmd, &timeout)
	return cmd
}
