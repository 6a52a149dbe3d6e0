package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// listed is a line of galley list.
type listed struct {
	ID      string   `json:"id"`
	Aliases []string `json:"aliases,omitempty"`
	Doc     string   `json:"doc"`
	// Info is set for a provider.
	*providers.Info
}

func newListCommand() *cobra.Command {
	kinds := []string{"benchmarks", "harnesses", "providers"}
	cmd := &cobra.Command{
		Use:     "list benchmarks|harnesses|providers",
		Short:   "List what galley can run, and where",
		Example: "  galley list benchmarks\n  galley list providers --format json",
		Args:    arguments(1, 1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, noFiles
			}
			return offer([]listed{
				{ID: "benchmarks", Doc: "the sets of tasks"},
				{ID: "harnesses", Doc: "the agents"},
				{ID: "providers", Doc: "where sandboxes run, with their parameters"},
			}, typed)
		},
	}
	format := addFormatFlag(cmd, report.Text, report.JSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		items := listOf(args[0])
		if items == nil {
			return plan.Unknown("list", args[0], kinds)
		}
		if *format == report.JSON {
			return printJSON(cmd.OutOrStdout(), items)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
		for _, item := range items {
			fmt.Fprintf(table, "%s\t%s\n", strings.Join(append([]string{item.ID}, item.Aliases...), ", "), item.Doc)
			if item.Info != nil {
				for _, param := range item.Params {
					fmt.Fprintf(table, "\t  %s: %s\n", param.Name, param.Doc)
				}
			}
		}
		return table.Flush()
	}
	return cmd
}

func listOf(kind string) (items []listed) {
	switch kind {
	case "benchmarks":
		for _, b := range engine.Benchmarks() {
			items = append(items, listed{ID: b.ID, Aliases: b.Aliases, Doc: b.Doc})
		}
	case "harnesses":
		for _, h := range engine.Harnesses() {
			items = append(items, listed{ID: h.ID, Doc: h.Doc})
		}
	case "providers":
		for _, info := range providers.All() {
			items = append(items, listed{ID: info.ID, Doc: info.Doc, Info: &info})
		}
	}
	return items
}
