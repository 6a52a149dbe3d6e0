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

	"github.com/galley/galley/engine/plan"
)

func flagError(cmd *cobra.Command, err error) error {
	if name, ok := strings.CutPrefix(err.Error(), "unknown flag: "); ok {
		var known []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
		err = fmt.Errorf("unknown flag %s", name)
		if near := plan.Nearest(name, known); near != "" {
			err = fmt.Errorf("unknown flag %s (did you mean %s?)", name, near)
		}
	} else if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && strings.Contains(err.Error(), "strconv.") {
		want := map[string]string{"int": "a whole number", "bool": "true or false"}[invalid.GetFlag().Value.Type()]
		err = fmt.Errorf("--%s: want %s, got %q", invalid.GetFlag().Name, cmp.Or(want, "a number"), invalid.GetValue())
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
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

// addFormatFlag adds --format, and returns where its value will be.
func addFormatFlag(cmd *cobra.Command, formats ...string) *string {
	c := &choice{formats[0], formats}
	cmd.Flags().Var(c, "format", "what to print: "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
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
