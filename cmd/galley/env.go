package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/envstate"
)

func newEnvCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "env",
		Aliases: []string{"environment"},
		Short:   "Create and watch the Runtime of a Claude self-hosted environment",
		Long: `Create and watch the Runtime of a Claude self-hosted environment. In AgentKit's cloud a Runtime is billable.

The Runtime takes sessions from Anthropic's queue, and runs their tool calls in the Tool that "galley sandbox" creates.
Benchmarks need neither: their --env flag names a provider, and "galley clean" removes their sandboxes.`,
		Example: `  galley sandbox init -t self-host --backend docker
  $EDITOR .agentkit/sandbox.yaml    # the image, the environment's id and its key
  galley sandbox create
  galley env create
  galley env status`,
		RunE: helpOrUnknown,
	}
	cmd.AddCommand(newEnvCreateCommand(), newEnvStatusCommand(), newEnvDeleteCommand(), newEnvWorkerCommand())
	return cmd
}

// envProject is the project in the current folder, with progress on standard error.
func envProject(cmd *cobra.Command, timeout time.Duration) envstate.Project {
	progress := func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), report.Line(line)) }
	return envstate.Project{Timeout: timeout, Progress: progress}
}

func addWaitFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", envstate.DefaultTimeout, "how long to wait: a `duration` such as 90s or 20m")
}

// envError tells envstate's refusals from its failures.
func envError(err error) error {
	if _, refused := errors.AsType[*envstate.Refusal](err); refused || err == nil {
		return err
	}
	return failure{err}
}

// printRecord prints a record if there is one, even beside an error.
func printRecord[T any](cmd *cobra.Command, record *T, err error) error {
	if record != nil {
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), record))
	}
	return envError(err)
}

// confirmation returns a function that asks before something is deleted, unless the user has said yes already.
func confirmation(cmd *cobra.Command, yes bool) func(what string) error {
	return func(what string) error {
		if yes {
			return nil
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "delete %s? [y/N] ", report.Line(what))
		answers := make(chan string, 1)
		go func() { // a read cannot be interrupted
			line, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
			if err != nil {
				fmt.Fprintln(cmd.ErrOrStderr())
			}
			answers <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case <-cmd.Context().Done():
			return context.Cause(cmd.Context())
		case answer := <-answers:
			if answer != "y" && answer != "yes" {
				return errors.New("nothing was deleted: answer y, or pass --yes")
			}
			return nil
		}
	}
}
