package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine/plan"
)

func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		err = unknownFlag(cmd, unknown)
	} else if repeat, ok := errors.AsType[repeatError](err); ok {
		err = repeat // pflag would quote the value, which may be a key
	} else if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && strings.Contains(err.Error(), "strconv.") {
		want := map[string]string{"int": "a whole number", "bool": "true or false"}[invalid.GetFlag().Value.Type()]
		err = fmt.Errorf("--%s: want %s, got %q", invalid.GetFlag().Name, cmp.Or(want, "a number"), invalid.GetValue())
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

func unknownFlag(cmd *cobra.Command, err *pflag.NotExistError) error {
	name := "--" + err.GetSpecifiedName()
	if letters := err.GetSpecifiedShortnames(); letters != "" {
		name, _, _ = strings.Cut("-"+letters, "=")
	}
	if advice := adviceFor(name); advice != "" && (cmd.Name() == "run" || cmd.Name() == "plan") {
		return fmt.Errorf("unknown flag %s: %s", name, advice)
	}
	if name == "--dry-run" && cmd.Name() == "pull" {
		return fmt.Errorf("unknown flag %s: galley images list prints what would be pulled", name)
	}
	var known []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	if near := plan.Nearest(name, known); near != "" {
		return fmt.Errorf("unknown flag %s (did you mean %s?)", name, near)
	}
	return fmt.Errorf("unknown flag %s", name)
}

// helpOrUnknown runs a command that only groups others.
func helpOrUnknown(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var known []string
	for _, sub := range cmd.Commands() {
		known = append(known, sub.Name())
	}
	return plan.Unknown(cmd.Name()+" command", args[0], known)
}

// arguments accepts from least to most arguments, or any number more if most is negative.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("wrong number of arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// choice is a flag that takes one of a few words. The first is its default.
type choice struct {
	value string
	known []string
}

var formatDocs = map[string]string{
	report.Text:     "for a terminal",
	report.JSON:     "for programs",
	report.Markdown: "for a pull request",
	report.CSV:      "a row for each attempt",
	report.JUnit:    "XML, for a CI's page of tests",
	report.HTML:     "one page, with the plans, patches and logs",
}

// addFormatFlag adds --format, and returns where its value will be.
func addFormatFlag(cmd *cobra.Command, formats ...string) *string {
	c := &choice{formats[0], formats}
	cmd.Flags().Var(c, "format", "the output's `form`: "+strings.Join(formats, ", "))
	var described []string
	for _, format := range formats {
		described = append(described, cobra.CompletionWithDesc(format, formatDocs[format]))
	}
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(described, noFiles))
	return &c.value
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.known, value) {
		return plan.Unknown("value", value, c.known)
	}
	c.value = value
	return nil
}

// printJSON prints v on one line.
func printJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
