package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/config"
	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/recipetest"
)

type recipeTestOptions struct {
	recipetest.Options
	run, junit, lcov  string
	verbose, together bool
	configs           []string
	format            *string
}

func newRecipeTestCommand() *cobra.Command {
	var o recipeTestOptions
	cmd := &cobra.Command{
		Use:   "test [DIR...]",
		Short: "Run the golden cases and Starlark tests of recipe packages",
		Long: `Run each package's golden cases (the YAML files under tests/) through the whole chain, built-ins included, and
the test_ functions of its *_test.star files. DIR defaults to the config's recipe_dirs, or else to this folder.

Each package is tested alone, unless --together or --config says otherwise.`,
		Example: `  galley recipe new company_recipes
  galley recipe test company_recipes --cover
  galley recipe test company_recipes --run memory_floor --update
  galley recipe test company_recipes --cover-min 90 --lcov lcov.info`,
		ValidArgsFunction: completeFolders,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.test(cmd, args) },
	}
	f := cmd.Flags()
	f.StringVar(&o.run, "run", "", "run only the tests whose names match this `regexp`")
	f.BoolVar(&o.Update, "update", false, "rewrite the expectations that do not hold, keeping comments")
	f.BoolVar(&o.Cover, "cover", false, "report the lines that no test reached")
	f.Float64Var(&o.CoverMin, "cover-min", 0, "fail a package if its tests reach less than this `percent` of its lines")
	f.StringVar(&o.lcov, "lcov", "", "also write the coverage to this `file`, in lcov's format")
	f.BoolVar(&o.together, "together", false, "load all the packages, in order, for the golden cases of each")
	f.StringVar(&o.junit, "junit", "", "also write the results to this `file`, as JUnit XML")
	f.BoolVarP(&o.verbose, "verbose", "v", false, "list the tests that pass too, with what they print")
	addConfigFlag(cmd, &o.configs)
	f.Lookup("config").Usage = "a config `file` whose packages, pins, defaults, parameters and timeout multipliers apply to the golden cases (repeatable)"
	o.format = addFormatFlag(cmd, report.Text, report.JSON)
	return cmd
}

func (o *recipeTestOptions) test(cmd *cobra.Command, args []string) error {
	if err := o.readFlags(cmd); err != nil {
		return err
	}
	groups, err := o.readConfig(cmd, args)
	if err != nil {
		return err
	}
	var reports []recipetest.Report
	for _, dirs := range groups {
		group, err := recipetest.RunTogether(cmd.Context(), dirs, o.Options)
		if err != nil {
			return err
		}
		reports = append(reports, group...)
		for _, r := range group {
			if *o.format == report.Text {
				printWarnings(cmd, r.Warnings)
				o.print(cmd.OutOrStdout(), r)
			} else if err := printJSON(cmd.OutOrStdout(), r); err != nil {
				return err
			}
		}
	}
	if err := errors.Join(
		writeReports("--junit", o.junit, recipetest.WriteJUnit, reports), writeReports("--lcov", o.lcov, recipetest.WriteLCOV, reports),
	); err != nil {
		return failure{err}
	}
	if slices.ContainsFunc(reports, func(r recipetest.Report) bool { return r.Failed() > 0 }) {
		return failure{}
	}
	return nil
}

func (o *recipeTestOptions) readFlags(cmd *cobra.Command) (err error) {
	if inRange := o.CoverMin >= 0 && o.CoverMin <= 100; !inRange {
		return fmt.Errorf("--cover-min: want a percentage from 0 to 100, got %v", o.CoverMin)
	} else if o.CoverMin > 0 && o.CoverMin < 1 { // which any package would pass
		return fmt.Errorf("--cover-min: want a percentage, got the fraction %v: write %.4g", o.CoverMin, 100*o.CoverMin)
	}
	o.Cover = o.Cover || o.lcov != "" || cmd.Flags().Changed("cover-min")
	if o.run != "" {
		if o.Run, err = regexp.Compile(o.run); err != nil {
			return fmt.Errorf("--run: %w", err)
		}
	}
	return nil
}

// readConfig returns the folders to test, in the groups that load together. A config that was only found says where
// packages are and how much they may use, but changes no plan: that takes --config.
func (o *recipeTestOptions) readConfig(cmd *cobra.Command, dirs []string) ([][]string, error) {
	isNamed := len(o.configs) > 0
	var c *config.Config
	var err error
	if isNamed {
		c, err = config.LoadOnly(o.configs)
	} else {
		c, err = loadConfig(cmd, nil)
	}
	if err != nil {
		return nil, err
	}
	o.Limits, o.CacheDir, o.RecipeLocks = c.Runtime.Limits(), c.Runtime.CacheDir, c.RecipeLocks
	if isNamed {
		o.Config = c.Options
	}
	if isNamed || o.together && len(dirs) == 0 {
		o.RecipeDirs = c.Runtime.RecipeDirs
	}

	isRemote := func(dir string) bool { return strings.HasPrefix(dir, "git+") }
	together := o.together || isNamed && len(dirs) == 0
	if len(dirs) == 0 {
		dirs = slices.DeleteFunc(slices.Clone(c.Runtime.RecipeDirs), isRemote)
	}
	if len(dirs) == 0 {
		dirs = []string{"."}
	}
	var folders []string
	var seen []os.FileInfo
	for _, dir := range dirs {
		if isRemote(dir) || strings.Contains(dir, "://") { // which is not quoted, as it may hold a password
			return nil, errors.New("a repository cannot be tested: clone it and name its folder, or to only load it, list it in a --config")
		}
		info, err := os.Stat(dir)
		if err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder: name one that holds __init__.star", dir)
		}
		if !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			folders, seen = append(folders, dir), append(seen, info)
		}
	}
	if isNamed && c.NeedsCheck() { // a package that does not load fails its tests, which say why
		packages := slices.DeleteFunc(slices.Clone(folders), isNoPackage)
		if loaded, err := engine.ListExports(cmd.Context(), c.Packages(packages...)); err == nil {
			if err := checkConfig(cmd, c, loaded); err != nil {
				return nil, err
			}
		}
	}
	if together {
		return [][]string{folders}, nil
	}
	return slices.Collect(slices.Chunk(folders, 1)), nil
}

func (o *recipeTestOptions) print(w io.Writer, r recipetest.Report) {
	for _, result := range r.Results {
		status, details := "PASS", result.Output
		switch {
		case result.Failure != "":
			status, details = "FAIL", append(details, result.Failure)
		case result.Updated:
			status = "UPDATED"
		case !o.verbose:
			continue
		}
		printPlain(w, "--- %s: %s\n", status, result.Name)
		for _, text := range details {
			printPlain(w, "    %s\n", strings.ReplaceAll(text, "\n", "\n    "))
		}
	}

	for _, file := range r.Coverage {
		for _, line := range file.Missed {
			printPlain(w, "%s:%d: never reached\n", file.File, line)
		}
	}
	summary := fmt.Sprintf("ok    %s  %s", r.Dir, report.Count(len(r.Results), "test"))
	if r.Failed() > 0 {
		summary = fmt.Sprintf("FAIL  %s  %d of %d failed", r.Dir, r.Failed(), len(r.Results))
	}
	if reached, lines := r.Covered(); lines > 0 { // rounded down, so that 100% is all
		summary += fmt.Sprintf("  coverage: %d%% of %d lines", 100*reached/lines, lines)
	}
	printPlain(w, "%s\n", summary)
}

// writeReports writes the file that a flag names, if it names one.
func writeReports(flag, file string, write func(io.Writer, ...recipetest.Report) error, reports []recipetest.Report) error {
	if file == "" {
		return nil
	}
	var text bytes.Buffer
	err := write(&text, reports...)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o755)
	}
	if err == nil {
		err = os.WriteFile(file, text.Bytes(), 0o644)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}
