package main

import (
	"github.com/spf13/cobra"

	"github.com/galley/galley/envstate/worker"
)

func newEnvWorkerCommand() *cobra.Command {
	var o worker.Options
	var session bool
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Take sessions from Anthropic's queue, and run each in a Docker sandbox",
		Long: `Take sessions from Anthropic's queue, and run each in a Docker sandbox. This is what a local Runtime runs.

It reads ANTHROPIC_ENVIRONMENT_ID, ANTHROPIC_ENVIRONMENT_KEY, ANTHROPIC_BASE_URL if it is set, and AGENTKIT_TOOL_ID,
which names the sandboxes' image.`,
		Example: `  export ANTHROPIC_ENVIRONMENT_ID=YOUR_ID ANTHROPIC_ENVIRONMENT_KEY=YOUR_KEY
  AGENTKIT_TOOL_ID=python:3.13 galley env worker --max-sessions 8
  galley env worker --no-sandbox --ping :8000    # where there is no Docker`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.Log = cmd.ErrOrStderr(); session {
				return envError(worker.RunSession(cmd.Context(), o.Log))
			}
			return envError(worker.Run(cmd.Context(), o))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.MaxSessions, "max-sessions", worker.DefaultMaxSessions, "serve `N` sessions at once")
	flags.StringVar(&o.Name, "name", "",
		"the `name` by which the worker finds its sandboxes after a restart (default: from the environment's id)")
	flags.StringVar(&o.Network, "network", "", "the sandboxes' Docker `network`")
	flags.IntVar(&o.CPUMilli, "cpu-milli", 0, "limit each sandbox to `N` thousandths of a CPU")
	flags.IntVar(&o.MemoryMB, "memory-mb", 0, "limit each sandbox to `N` MiB")
	flags.StringVar(&o.Binary, "binary", "", "the `path` of a static Linux galley for the sandboxes, if this one is not")
	flags.BoolVar(&o.NoSandbox, "no-sandbox", false,
		"run Claude's commands right here, one session at a time, with the environment key within their reach")
	flags.StringVar(&o.Ping, "ping", "", "answer GET /ping at this `address`")
	flags.StringVar(&o.StatusFile, "status-file", "", "keep in this `file` whether polling works")
	flags.BoolVar(&session, "session", false, "serve the one work item that ANTHROPIC_WORK_ID names, as a sandbox does")
	return cmd
}
