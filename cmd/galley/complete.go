package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/config"
	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// Whatever goes wrong while completing gives no completions and no message: the command itself will say why.

const noFiles = cobra.ShellCompDirectiveNoFileComp

var (
	completeFiles   = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	completeFolders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)

// completeFlags gives the flags of cmd and its subcommands their completions. A name means the same wherever it is.
func completeFlags(cmd *cobra.Command) {
	for name, complete := range map[string]cobra.CompletionFunc{
		"env":         completeProviders,
		"task":        completeTasks,
		"exclude":     completeTasks,
		"rerun":       completeTasks,
		"recipe":      completeRecipes,
		"with-recipe": completeRecipes,
		"no-recipe":   completeRecipes,
		"allow-mount": completeFiles,
		"reuse":       completeRuns,
		"recipe-dir":  completeFolders,
		"results-dir": completeFolders,
		"path":        completeFiles,
		"config":      completeFiles,
		"env-file":    completeFiles,
		fileFlag:      completeFiles,
		"junit":       completeFiles,
		"lcov":        completeFiles,
		"against":     completeFiles,
		"binary":      completeFiles,
		"status-file": completeFiles,
		"template":    cobra.FixedCompletions([]string{"self-host\ta Claude self-hosted environment"}, noFiles),
		"backend":     cobra.FixedCompletions([]string{"agentkit\tAgentKit's cloud", "docker\tyour own engine"}, noFiles),
	} {
		if cmd.Flags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // it fails only for a flag that has one already
		}
	}
	for _, sub := range cmd.Commands() {
		completeFlags(sub)
	}
}

// completeRequest completes BENCHMARK HARNESS.
func completeRequest(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 1 {
		return nil, noFiles
	}
	exports, err := typedExports(cmd)
	if err != nil { // the built-in ones are there whatever is wrong with a package
		exports = engine.Exports{Benchmarks: engine.Benchmarks(), Harnesses: engine.Harnesses()}
	}
	if len(args) == 0 {
		return offer(listedBenchmarks(exports), typed)
	}
	return offer(listedHarnesses(exports), typed)
}

// patience bounds the work for one completion. The config may give a package far longer than anyone would wait at a prompt.
const patience = 5 * time.Second

// typedExports returns what the line so far would load. It fetches nothing.
func typedExports(cmd *cobra.Command) (engine.Exports, error) {
	c, err := typedConfig(cmd)
	if err != nil {
		return engine.Exports{}, err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), patience)
	defer cancel()
	dirs, _ := cmd.Flags().GetStringArray("recipe-dir")
	opts := c.Packages(dirs...)
	opts.RecipesOffline = true
	return engine.ListExports(ctx, opts)
}

// completeTasks offers the ids of a benchmark whose data is on this machine, so that nothing is fetched.
func completeTasks(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	c, err := typedConfig(cmd)
	if err != nil || len(args) == 0 {
		return nil, noFiles
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), patience)
	defer cancel()
	dirs, _ := cmd.Flags().GetStringArray("recipe-dir")
	layers, _ := cmd.Flags().GetStringArray("benchmark-params")
	opts := c.Packages(dirs...)
	opts.Benchmark, opts.RecipesOffline = args[0], true
	opts.Path, _ = cmd.Flags().GetString("path")
	opts.OnLoad = func(loaded engine.Exports) (plan.Params, error) {
		b, _ := loaded.LookupBenchmark(args[0]) // the engine has
		return layParams(c.Benchmarks[b.ID], "--benchmark-params", layers)
	}
	var items []listed
	for _, id := range engine.LocalTasks(ctx, opts) {
		if report.Line(id) == id {
			items = append(items, listed{ID: id})
		}
	}
	return offer(items, typed)
}

func completeProviders(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(listedProviders(), typed)
}

// completeRecipes offers the recipes that the command would load, less those for another benchmark than its own.
func completeRecipes(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	exports, err := typedExports(cmd)
	if err != nil {
		return nil, noFiles
	}

	var b engine.BenchmarkInfo
	if len(args) > 0 {
		b, _ = exports.LookupBenchmark(args[0])
	}
	isOurs := func(id string) bool { return id == b.ID || slices.Contains(b.Extends, id) }
	items := []listed{{ID: "builtin", Doc: "all default built-ins"}}
	for _, r := range exports.Recipes {
		if b.ID == "" || len(r.Benchmarks) == 0 || slices.ContainsFunc(r.Benchmarks, isOurs) {
			items = append(items, listed{ID: r.ID, Doc: cmp.Or(r.Doc, r.Source)})
		}
	}
	return offer(items, typed)
}

func completeRuns(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	c, err := typedConfig(cmd)
	if err != nil {
		return nil, noFiles
	}
	dir := c.Runtime.ResultsDir
	if flag := cmd.Flag("results-dir"); flag.Changed || dir == "" {
		dir = flag.Value.String()
	}
	entries, _ := os.ReadDir(dir)
	var items []listed
	for _, entry := range entries {
		id := entry.Name()
		if !strings.HasPrefix(id, typed) || report.Line(id) != id {
			continue
		}
		if name, ok := strings.CutSuffix(id, results.ExperimentSuffix); ok {
			if e, err := results.ReadExperiment(filepath.Join(dir, id)); err == nil {
				items = append(items, listed{ID: name, Doc: "an experiment of " + report.Count(len(e.Runs), "run")})
			}
		} else if folder, err := results.Read(filepath.Join(dir, id)); err == nil {
			request := folder.Run.Request
			doc := request.Benchmark.ID + " with " + request.Harness.ID + " on " + request.Environment.ID
			items = append(items, listed{ID: id, Doc: doc})
		}
	}
	return offer(items, typed)
}

// typedConfig returns the config that the line so far would read.
func typedConfig(cmd *cobra.Command) (*config.Config, error) {
	files, _ := cmd.Flags().GetStringArray("config")
	return config.Load(files)
}

// offer returns the items whose ids start with what has been typed, each with its description.
func offer(items []listed, typed string) (found []string, _ cobra.ShellCompDirective) {
	for _, item := range items {
		if strings.HasPrefix(item.ID, typed) {
			found = append(found, cobra.CompletionWithDesc(item.ID, firstLine(item.Doc)))
		}
	}
	return found, noFiles
}
