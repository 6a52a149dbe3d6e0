package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
)

type cleanOptions struct {
	providerFlags
	provider, runID string
	envParams       []string
	dryRun          bool
	format          *string
}

func newCleanCommand() *cobra.Command {
	var o cleanOptions
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove sandboxes whose run is dead",
		Long: `Remove sandboxes whose run is dead.

A sandbox is removed only if the galley that started it ran on this machine and has exited. Those of a live run, or of
another machine, are left alone. Those of --keep-environment are removed once their run has ended, so name one run
with --run-id to keep the others'.`,
		Example: "  galley clean --dry-run\n  galley clean\n  galley clean --run-id nightly\n  galley clean --env modal",
		Args:    arguments(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	cmd.Flags().StringVar(&o.provider, "env", "", "the `provider` to clean (default docker and host_process)")
	cmd.Flags().StringArrayVar(&o.envParams, "env-params", nil, "the provider's parameters: a JSON or YAML `object`")
	cmd.Flags().StringVar(&o.runID, "run-id", "", "clean only the run with this `id`")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what would be removed, and remove nothing")
	o.addTo(cmd)
	o.format = addFormatFlag(cmd, report.Text, report.JSON)
	return cmd
}

func (o cleanOptions) run(cmd *cobra.Command) error {
	if cmd.Flags().Changed("run-id") && o.runID == "" { // as from a variable that is not set
		return errors.New("--run-id is empty: name a run, or leave the flag out to clean every run")
	}
	c, err := o.load(cmd)
	if err != nil {
		return err
	}
	ids := []string{o.provider}
	if o.provider == "" {
		ids = []string{"docker", "host_process"}
	}
	all := []engine.FoundSandbox{}
	var failed error
	var searched []string
	for _, id := range ids {
		params, err := layParams(c.Environments[id], envParamsFlag, o.envParams)
		if err != nil {
			return err
		}
		found, err := engine.Clean(cmd.Context(), engine.CleanOptions{
			Provider: id, EnvParams: params, Drivers: drivers(), RunID: o.runID, DryRun: o.dryRun,
		})
		if _, refused := errors.AsType[*engine.PreflightError](err); !refused {
			all, failed, searched = append(all, found...), errors.Join(failed, err), append(searched, id)
		} else if o.provider != "" {
			return err
		} else {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			fmt.Fprintln(cmd.ErrOrStderr(), "warning: skipped", report.Plain(cause))
		}
	}
	if *o.format == report.JSON {
		failed = errors.Join(failed, printJSON(cmd.OutOrStdout(), all))
	} else {
		printCleaned(cmd.OutOrStdout(), all, searched, o)
	}
	if failed != nil {
		return failure{failed}
	}
	return nil
}

func printCleaned(w io.Writer, found []engine.FoundSandbox, searched []string, o cleanOptions) {
	if len(found) == 0 && len(searched) > 0 {
		sought := "sandboxes"
		if o.runID != "" {
			sought += " of run " + o.runID
		}
		fmt.Fprintln(w, report.Line("no "+sought+" were found on "+strings.Join(searched, " or ")))
	}
	for _, sb := range found {
		verb, why := "kept", ""
		switch {
		case sb.Removed:
			verb = "removed"
		case sb.Owner == "alive":
			why = ": the run is alive"
		case sb.Owner != "dead":
			why = ": its owner is not of this machine"
		case o.dryRun:
			verb = "would remove"
		default:
			verb = "could not remove"
		}
		fmt.Fprintln(w, report.Line(fmt.Sprintf("%s %s sandbox %s of run %s%s", verb, sb.Provider, sb.ID, sb.RunID, why)))
	}
}
