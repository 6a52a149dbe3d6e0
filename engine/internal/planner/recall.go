package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/catalog"
	"github.com/galley/galley/engine/internal/packages"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// earlier is a run that is resumed or regraded.
type earlier struct {
	*runfolder.Folder
	// given are the options as the user gave them, before the run's own filled them in.
	given Options
	// workingDir is what the run's relative paths start from, or "" if that is this process's.
	workingDir string
	// regrades holds the tasks of an unfinished regrade that is resumed as one.
	regrades map[string]bool
}

// taskIDs returns those of every shard, in order, with the excluded ones.
func (e *earlier) taskIDs() (ids []string) {
	if e.Run.Shard != nil {
		return e.Run.Shard.AllTasks
	}
	for _, task := range slices.Concat(e.Run.Tasks, e.Run.Excluded) {
		ids = append(ids, task.ID)
	}
	return ids
}

// gradesOnly reports whether the run grades stored work, and calls no agent.
func (s *Planner) gradesOnly() bool {
	return s.earlier != nil && (s.opts.Regrade != "" || s.earlier.regrades != nil)
}

// openEarlier opens the run that the options name, if any, and locks one that is to be resumed.
func (s *Planner) openEarlier() error {
	o := &s.opts
	var folder *runfolder.Folder
	var err error
	switch {
	case o.Regrade != "":
		beside, _ := filepath.Abs(o.Regrade) // "." has no parent by name
		if o.Regrade = filepath.Clean(o.Regrade); filepath.Base(o.Regrade) == filepath.Base(beside) {
			beside = o.Regrade
		}
		o.ResultsDir = cmp.Or(o.ResultsDir, filepath.Dir(beside))
		if inside, _ := filepath.Rel(results.RealPath(o.Regrade), results.RealPath(o.ResultsDir)); filepath.IsLocal(inside) {
			return fmt.Errorf("--results-dir is inside the run %s, which a regrade leaves as it is", o.Regrade)
		}
		if err := refuseExperiment(o.Regrade); err != nil {
			return err
		}
		folder, err = runfolder.Read(o.Regrade, s.secrets)
		if _, missing := os.Stat(filepath.Join("results", o.Regrade, results.RunFile)); err != nil && missing == nil {
			err = fmt.Errorf("%w (did you mean %s?)", err, filepath.Join("results", o.Regrade))
		}
	case o.Reuse != "" && o.RunID != "" && o.Reuse != o.RunID:
		return errors.New("--reuse goes on in the same run folder, so it cannot take another --run-id")
	case o.Reuse != "":
		o.ResultsDir, o.RunID = cmp.Or(o.ResultsDir, "results"), o.Reuse
		open := runfolder.Open
		if s.plansOnly {
			open = runfolder.Read
		}
		if err = cmp.Or(CheckRunID(o.RunID), o.findRun()); err == nil {
			folder, err = open(o.Dir(), s.secrets)
		}
	case o.Rerun != nil:
		return errors.New("--rerun replaces attempts of an earlier run: name it with --reuse RUN_ID")
	default:
		o.ResultsDir = cmp.Or(o.ResultsDir, "results")
		return s.followPeer()
	}
	if err != nil {
		return err
	}
	s.earlier = &earlier{Folder: folder, given: *o}
	if was := folder.Run.Settings; was != nil && was.Unguarded {
		return fmt.Errorf("%s was graded with no guards against cheating, for galley task check: run that again", folder.Dir)
	}
	return s.recall()
}

func (o *Options) findRun() error {
	if _, err := os.Lstat(o.Dir()); err == nil {
		return nil
	}
	entries, _ := os.ReadDir(o.ResultsDir)
	var known []string
	for _, entry := range entries {
		known = append(known, entry.Name())
	}
	return fmt.Errorf("--reuse: %w in %s", plan.Unknown("run", o.RunID, known), o.ResultsDir)
}

// recall gives each option that the user left out the value that the earlier run had.
func (s *Planner) recall() error {
	o, e, run := &s.opts, s.earlier, s.earlier.Run
	was := cmp.Or(run.Settings, &results.Settings{MaxRetries: 2})
	wantsAgent := o.Rerun != nil || o.K > run.K || o.Tasks != nil || o.Limit > 0
	if was.Regrade != nil && o.Regrade == "" && !wantsAgent {
		e.regrades = map[string]bool{}
		for _, id := range was.Regrade {
			e.regrades[id] = true
		}
	}
	if o.Regrade != "" { // these say what the work is
		o.Benchmark, o.Harness, o.Model, o.K, o.Shard, o.Limit = "", "", "", 0, Shard{}, 0
		o.Tasks, o.Exclude, o.HarnessParams, o.ModelParams = nil, nil, nil, nil
		o.ExtraInstructionPaths, o.ExtraInstructions = nil, nil
	}

	var refused problem.List
	s.recallModel(was, &refused)
	s.recallTasks(e, was)
	s.recallRequest(&refused)
	s.recallSpending(&refused)
	s.recallRecipes(was)
	s.recallPaths(was)
	s.recallEnvFiles(was)
	s.recallInstruction(&refused)
	o.AllowEnv, o.AllowParams = union(was.AllowEnv, o.AllowEnv), union(was.AllowParams, o.AllowParams)
	o.AllowMounts = union(e.storedPaths(was.AllowMounts), e.givenPaths(o.AllowMounts))
	o.K, o.TimeoutMultiplier = cmp.Or(o.K, run.K), cmp.Or(o.TimeoutMultiplier, run.TimeoutMultiplier)
	m, had := &o.Multipliers, run.Request.Multipliers
	m.Setup, m.Agent, m.Verifier = cmp.Or(m.Setup, had.Setup), cmp.Or(m.Agent, had.Agent), cmp.Or(m.Verifier, had.Verifier)
	o.Concurrency, o.StartsPerSecond = cmp.Or(o.Concurrency, was.Concurrency), cmp.Or(o.StartsPerSecond, was.StartsPerSecond)
	o.MaxRetries, o.KeepWork = cmp.Or(o.MaxRetries, was.MaxRetries, NoRetries), o.KeepWork || was.KeepWork
	return refused.Err()
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// recallRecipes sets the packages and the choice of recipes. --with-recipe and --no-recipe amend the run's own.
func (s *Planner) recallRecipes(was *results.Settings) {
	o, given, run := &s.opts, &s.earlier.given, s.earlier.Run
	if o.PolicyDirs == nil {
		o.PolicyDirs = was.PolicyDirs
	}
	if o.RecipeDirs == nil {
		o.RecipeDirs = slices.Clone(was.RecipeDirs)
	}
	for _, p := range run.Recipes {
		if run.Settings == nil && given.RecipeDirs == nil && p.Dir != "" {
			o.RecipeDirs = append(o.RecipeDirs, p.Dir)
		}
	}
	if o.Recipes != nil {
		return
	}
	except := func(ids, others []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(others, id) })
	}
	o.WithRecipes = union(except(was.WithRecipes, given.NoRecipes), given.WithRecipes)
	o.NoRecipes = union(except(was.NoRecipes, given.WithRecipes), given.NoRecipes)
	if o.Recipes = except(was.Recipes, given.NoRecipes); len(o.Recipes) == 0 {
		o.Recipes = was.Recipes // as none would stand for all
	}
}

// recallModel never sends the run's key to another address than it was meant for.
func (s *Planner) recallModel(was *results.Settings, refused *problem.List) {
	o, run := &s.opts, s.earlier.Run
	if o.ModelBaseURL == "" || publicURL(o.ModelBaseURL) == was.ModelBaseURL {
		o.ModelBaseURL, o.ModelAPIKey = cmp.Or(o.ModelBaseURL, was.ModelBaseURL), cmp.Or(o.ModelAPIKey, was.ModelAPIKey)
	} else if run.Settings != nil && len(o.ModelParams) == 0 && strings.Contains(fmt.Sprint(run.Request.Model.Params), "${") {
		refused.Add("", errors.New("the run's model parameters read variables of yours, and the address is new: "+
			"give --model-params again if that service may have them"))
	}
	if s.gradesOnly() || s.plansOnly {
		return
	}
	for _, flag := range [][2]string{{"--model-base-url", o.ModelBaseURL}, {"--model-api-key", o.ModelAPIKey}} {
		if strings.Contains(flag[1], plan.Redacted) {
			refused.Add("", fmt.Errorf("the run had a secret in %s, and did not store it: give it again", flag[0]))
		}
	}
	if run.Settings == nil && run.Request.Model.ID != "" && o.Harness == "" && o.ModelBaseURL == "" {
		refused.Add("", errors.New("an earlier galley began this run, and did not store the model's address: "+
			"give --model-base-url, or the run's whole command line"))
	}
}

// recallTasks sets the options that choose tasks beyond those that the run has.
func (s *Planner) recallTasks(e *earlier, was *results.Settings) {
	o, given, run := &s.opts, &e.given, e.Run
	if run.Shard != nil && o.Shard == (Shard{}) {
		o.Shard = Shard{run.Shard.Index, run.Shard.Count}
	}
	if o.Tasks != nil || o.BenchmarkParams["sample_ids"] != nil {
		return
	}
	o.Limit, o.Exclude = cmp.Or(o.Limit, was.Limit), union(was.Exclude, o.Exclude)
	if ids := run.Request.Benchmark.Params["sample_ids"]; ids != nil {
		o.BenchmarkParams = o.BenchmarkParams.Merge(plan.Params{"sample_ids": ids})
	}
	if run.Settings == nil && given.Benchmark == "" && o.Limit == 0 { // version 1 did not store --limit or --exclude
		o.Tasks = e.taskIDs()
	}
}

// recallRequest lays the user's parameters over the run's, and asks for the secrets that came by value.
func (s *Planner) recallRequest(refused *problem.List) {
	o, stored := &s.opts, s.earlier.Run.Request
	if b, err := catalog.Builtin().Benchmark(o.Benchmark); err == nil {
		o.Benchmark = b.ID
	} else if _, err := catalog.Builtin().Benchmark(stored.Benchmark.ID); err != nil && o.Benchmark != "" {
		// It may be an alias, which only the packages can tell. If not, preflight will refuse it.
		defer func(typed string) { o.Benchmark = typed }(o.Benchmark)
		o.Benchmark = stored.Benchmark.ID
	}
	recall := func(id *string, params *plan.Params, was plan.Choice, flag string, needed bool) {
		if *id = cmp.Or(*id, was.ID); *id != was.ID && o.Regrade == "" {
			return // another request, which preflight will refuse
		}
		old := maps.Clone(was.Params)
		maps.DeleteFunc(old, func(key string, _ any) bool {
			replacement, _ := (*params)[key].(map[string]any)
			ofOtherProvider := *id != was.ID && !slices.Contains(plan.Keys(nil), key)
			ownKey := params != &o.RecipeParams && (key == "sample_ids" || replacement["base_url"] != nil) // a judge's key stays with its address
			return ownKey || ofOtherProvider
		})
		for _, field := range missingSecrets(nil, map[string]any(old), map[string]any(*params)) {
			if needed && !s.plansOnly {
				refused.Add("", fmt.Errorf("the run had a secret in %s, at %s, and did not store it: give it again", flag, field))
			}
		}
		if params == &o.EnvParams || params == &o.EnvDefaults {
			*params, _ = plan.EnvironmentParams(old, *params)
		} else {
			*params = old.Merge(*params)
		}
	}
	var err error
	if o.EnvDefaults, err = plan.EnvironmentParams(o.EnvDefaults); err != nil {
		refused.Add("", fmt.Errorf("the config's defaults: %w", err))
	}
	if o.EnvParams, err = plan.EnvironmentParams(o.EnvParams); err != nil {
		refused.Add("", fmt.Errorf("--env-params: %w", err))
	}
	recall(&o.Benchmark, &o.BenchmarkParams, stored.Benchmark, "--benchmark-params", true)
	recall(&o.Provider, &o.EnvParams, stored.Environment, "--env-params", true)
	recall(&o.Provider, &o.EnvDefaults, plan.Choice{ID: stored.Environment.ID, Params: stored.Defaults}, "the config's defaults", true)
	recall(new(string), &o.RecipeParams, plan.Choice{Params: stored.RecipeParams}, "--recipe-params", true)
	recall(&o.Harness, &o.HarnessParams, stored.Harness, "--harness-params", !s.gradesOnly())
	recall(&o.Model, &o.ModelParams, stored.Model, "--model-params", !s.gradesOnly())
}

// missingSecrets returns the fields that were stored redacted, and that the user has not given again.
func missingSecrets(at plan.Path, stored, given any) (fields []plan.Path) {
	entries, isMap := stored.(map[string]any)
	givenEntries, alsoMap := given.(map[string]any)
	switch {
	case isMap && (alsoMap || given == nil):
		for _, key := range sortedKeys(entries) {
			fields = append(fields, missingSecrets(append(slices.Clip(at), key), entries[key], givenEntries[key])...)
		}
	case given == nil && strings.Contains(fmt.Sprint(stored), plan.Redacted):
		fields = append(fields, at)
	}
	return fields
}

// recallPaths makes paths absolute if the run began in another folder than this process is in.
func (s *Planner) recallPaths(was *results.Settings) {
	o, e := &s.opts, s.earlier
	base := filepath.Join(results.RealPath(e.Dir), was.WorkingDir)
	if was.WorkingDir == "" || base == results.RealPath(".") {
		return
	}
	e.workingDir = base
	absolute := func(paths []string, stored bool) []string {
		if stored {
			return e.storedPaths(paths)
		}
		return e.givenPaths(paths)
	}
	if path, _ := o.BenchmarkParams["path"].(string); cmp.Or(o.Path, path) != "" {
		o.Path = absolute([]string{cmp.Or(o.Path, path)}, o.Path == "" && e.given.BenchmarkParams["path"] == nil)[0]
	}
	o.RecipeDirs, o.PolicyDirs = absolute(o.RecipeDirs, e.given.RecipeDirs == nil), absolute(o.PolicyDirs, e.given.PolicyDirs == nil)
}

// storedPaths and givenPaths return the run's paths and the user's, absolute if they start in different folders.
func (e *earlier) storedPaths(paths []string) []string { return e.pathsFrom(e.workingDir, paths) }
func (e *earlier) givenPaths(paths []string) []string  { return e.pathsFrom("", paths) }

func (e *earlier) pathsFrom(base string, paths []string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if e.workingDir != "" && !packages.IsRemote(path) {
			paths[i], _ = filepath.Abs(agents.Setup{WorkingDir: base}.Path(path)) // which fails only if this process's own folder is gone
		}
	}
	return paths
}
