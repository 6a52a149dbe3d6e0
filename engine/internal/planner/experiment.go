package planner

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/internal/packages"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// What an experiment needs to know of its runs' options.

// Variant is a digest of what may tell apart two runs of one benchmark, harness and model. No secret goes into it.
func (o Options) Variant() string {
	parts := []any{filepath.Base(o.Path), o.Provider, publicURL(o.ModelBaseURL), o.Tasks}
	for _, params := range []plan.Params{o.BenchmarkParams, o.HarnessParams, o.ModelParams, o.EnvParams, o.RecipeParams} {
		public, _ := params.Redact()
		parts = append(parts, public)
	}
	text, _ := json.Marshal(parts) // preflight refuses what is not JSON
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:6])
}

// Endpoint is the model's address, without its secrets.
func (o Options) Endpoint() string { return publicURL(o.ModelBaseURL) }

// ChoosesAs reports whether two runs ask for the same tasks.
func (o Options) ChoosesAs(other Options) bool {
	choice := func(o Options) string {
		return fmt.Sprintf("%q %v %v %q", []any{o.Benchmark, o.Path, o.Tasks, o.Exclude}, o.Limit, o.Shard, plan.Show(map[string]any(o.BenchmarkParams)))
	}
	return choice(o) == choice(other)
}

// followPeer has a new run choose its tasks as the peer's resume does, which keeps those of each earlier choice.
func (s *Planner) followPeer() error {
	if s.opts.Peer == "" {
		return nil
	}
	folder, err := runfolder.Read(s.opts.Peer, s.secrets)
	if err == nil {
		s.peer = &earlier{Folder: folder, given: s.opts}
		s.recallTasks(s.peer, cmp.Or(folder.Run.Settings, &results.Settings{}))
	}
	return err
}

// refuseExperiment is for a regrade that names an experiment, by its file or its id.
func refuseExperiment(path string) error {
	if _, err := os.Stat(filepath.Join(path, results.RunFile)); err == nil {
		return nil
	}
	if e, _ := results.ReadExperiment(strings.TrimSuffix(path, results.ExperimentSuffix) + results.ExperimentSuffix); e != nil {
		return fmt.Errorf("%s is an experiment, and a regrade takes one run: regrade each of its runs, as in galley regrade %s",
			path, shellescape.Quote(e.Dirs()[0]))
	}
	return nil
}

// PublicFlags hides in them what a run folder would, but for the secrets among parameters and variables.
func PublicFlags(flags []results.ExperimentFlag) []results.ExperimentFlag {
	secrets := new(redact.Secrets)
	secrets.AddFromHost(os.Environ())
	flags = slices.Clone(flags)
	for i := range flags {
		switch value := &flags[i].Value; flags[i].Name {
		case "model-base-url":
			*value = publicURL(*value)
		case "model-api-key":
			*value = secrets.AddFrom(plan.Params{"api_key": *value})["api_key"].(string)
		case "extra-instruction":
			*value = secrets.AddFrom(plan.Params{"": *value})[""].(string)
		case "recipe-dir":
			*value = packages.Public(*value)
		}
	}
	for i := range flags {
		flags[i].Value = secrets.InField(flags[i].Value).(string)
	}
	return flags
}

// HasTask reports whether an id or a glob names one of a run's tasks, in any of its shards.
func HasTask(run results.Run, pattern string) bool {
	names := func(id string) bool { return id == pattern || results.GlobMatches(pattern, id) }
	return run.Shard != nil && slices.ContainsFunc(run.Shard.AllTasks, names) ||
		slices.ContainsFunc(slices.Concat(run.Tasks, run.Excluded), func(t results.Task) bool { return names(t.ID) })
}
