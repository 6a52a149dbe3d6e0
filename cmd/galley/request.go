package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/galley/galley/cmd/galley/internal/config"
	"github.com/galley/galley/cmd/galley/internal/progress"
	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// requestFlags are the flags that run and plan share, so that a run's command line can be planned as it stands.
type requestFlags struct {
	opts    engine.Options
	configs []string
	shard   string
	// verifierEnv has entries of the form NAME=VALUE.
	verifierEnv []string

	benchmarkParams, harnessParams, envParams, modelParams, recipeParams []string
}

func (r *requestFlags) addTo(cmd *cobra.Command) {
	f, o := cmd.Flags(), &r.opts
	f.SortFlags = false
	f.StringVar(&o.Provider, "env", "", "the `provider` that makes the sandboxes (default docker; for demo with oracle or nop, host_process)")
	f.StringVar(&o.Path, "path", "", "the `path` of a local copy of the tasks, a file or a folder (default: fetch them once)")
	f.StringArrayVar(&o.Tasks, "task", nil, "a task's `id`, its folder's name, or a glob (repeatable; default all)")
	f.StringArrayVar(&o.Exclude, "exclude", nil, "the `id` of a task to leave out, its folder's name, or a glob (repeatable)")
	f.IntVar(&o.Limit, "limit", 0, "take only the first `N` tasks")
	f.StringVar(&r.shard, "shard", "", "take only part `I/N` of the tasks, counting from 1")

	addRecipeFlags(cmd, o)
	f.StringArrayVar(&r.recipeParams, "recipe-params", nil, "values for the parameters that recipe packages declare: a JSON or YAML `object`")
	f.StringArrayVar(&r.envParams, "env-params", nil, "plan fields that no recipe may change, and provider parameters: a JSON or YAML `object`")
	f.StringArrayVar(&r.benchmarkParams, "benchmark-params", nil, "the benchmark's parameters: a JSON or YAML `object`")
	f.StringArrayVar(&r.harnessParams, "harness-params", nil, "the harness's parameters: a JSON or YAML `object`")
	f.StringArrayVar(&r.modelParams, "model-params", nil, "parameters for each model call: a JSON or YAML `object`")
	f.StringVar(&o.ModelBaseURL, "model-base-url", "", "the `URL` of the model's API, or '${VAR}'")
	f.StringVar(&o.ModelAPIKey, "model-api-key", "", "the model's `key`; give '${VAR}' to keep it out of the process list")
	f.StringArrayVar(&o.ExtraInstructions, "extra-instruction", nil, "add this `text` to each task's instruction (repeatable)")
	f.StringArrayVar(&o.ExtraInstructionPaths, "extra-instruction-path", nil, "add this `file` to each task's instruction, before any such text (repeatable)")
	f.StringArrayVar(&r.verifierEnv, "verifier-env", nil, "a variable for the tests alone, as `NAME=VALUE` or 'NAME=${VAR}' (repeatable)")
	addEnvFileFlag(cmd, &o.EnvFiles)
	_ = cmd.RegisterFlagCompletionFunc("extra-instruction-path", completeFiles)
	f.StringArrayVar(&o.AllowEnv, "allow-env", nil, "let tasks read this environment `variable` of yours (repeatable)")
	f.StringArrayVar(&o.AllowMounts, "allow-mount", nil, "let recipes open this `path` of the host, and what is under it, to a sandbox (repeatable)")
	f.StringArrayVar(&o.AllowParams, "allow-param", nil, "let recipes and tasks set the provider's parameter or the service's key of this `name`, which opens the host to a sandbox (repeatable)")
	f.Float64Var(&o.TimeoutMultiplier, "timeout-multiplier", 1, "multiply every timeout by this `factor`")
	f.Float64Var(&o.SetupTimeoutMultiplier, "setup-timeout-multiplier", 0, "the `factor` for building, starting and installing (default: --timeout-multiplier)")
	f.Float64Var(&o.AgentTimeoutMultiplier, "agent-timeout-multiplier", 0, "the `factor` for the agent's turn (default: --timeout-multiplier)")
	f.Float64Var(&o.VerifierTimeoutMultiplier, "verifier-timeout-multiplier", 0, "the `factor` for the tests (default: --timeout-multiplier)")

	f.IntVarP(&o.K, "k", "k", 1, "make `N` attempts at each task")
	f.IntVar(&o.Concurrency, "task-concurrency", 4, "run `N` attempts at once")
	f.IntVar(&o.MaxRetries, "max-retries", 2, "try an attempt again up to `N` times after a temporary fault, such as an outage")
	f.Var((*dollars)(&o.MaxCost), "max-cost", "end the run once its agents and judges have spent this many `dollars` (default: no cap)")
	f.Var((*tokens)(&o.MaxTokens), "max-tokens", "end the run once its agents and judges have used `N` tokens in all, such as 5M (default: no cap)")
	f.BoolVar(&o.NoGateway, "no-gateway", false, "give the agent the model's real address and key, for a service that the gateway cannot carry")
	f.Float64Var(&o.StartsPerSecond, "starts-per-second", 0, "start at most `N` sandboxes a second (default: the provider's limit)")
	f.BoolVar(&o.KeepEnvironment, "keep-environment", false, "leave sandboxes running; galley clean removes them")
	f.BoolVar(&o.KeepWork, "keep-work", false, "store the files of each sandbox in which a task is graded, for galley regrade (docker)")
	f.StringVar(&o.ResultsDir, "results-dir", "results", "the `folder` that holds run folders")
	f.StringVar(&o.RunID, "run-id", "", "the new run's `name` (default: the time and the benchmark)")
	f.StringVar(&o.Reuse, "reuse", "", "resume the run with this `id`; what you leave out is as the run had it")
	f.StringArrayVar(&o.Rerun, "rerun", nil, "with --reuse, give the task with this `id`, or a glob, new attempts (repeatable)")
	addConfigFlag(cmd, &r.configs)
}

// addRecipeFlags adds the flags that name packages and choose among their recipes.
func addRecipeFlags(cmd *cobra.Command, o *engine.Options) {
	f := cmd.Flags()
	addPackageFlag(cmd, &o.RecipeDirs)
	f.StringArrayVar(&o.WithRecipes, "with-recipe", nil, "also enable the recipe with this `id` (repeatable)")
	f.StringArrayVar(&o.NoRecipes, "no-recipe", nil, "leave out the recipe with this `id` (repeatable)")
	f.StringArrayVar(&o.Recipes, "recipe", nil, "enable only the recipe with this `id`; builtin is all default built-ins (repeatable)")
}

func addPackageFlag(cmd *cobra.Command, dirs *[]string) {
	cmd.Flags().StringArrayVar(dirs, "recipe-dir", nil,
		"a `folder` of recipes, benchmarks or harnesses, or git+URL@REV#FOLDER, loaded after the built-ins (repeatable)")
}

func addConfigFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVar(files, "config", nil, "a config `file` (repeatable; default: the nearest galley.yaml, here or above)")
}

func addEnvFileFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVar(files, "env-file", nil, "read environment variables from this dotenv `file`, over your own (repeatable)")
}

// providerFlags are for a command that plans nothing, but must reach the provider that a run would.
type providerFlags struct{ configs, envFiles []string }

func (p *providerFlags) addTo(cmd *cobra.Command) {
	addConfigFlag(cmd, &p.configs)
	addEnvFileFlag(cmd, &p.envFiles)
}

// load reads the config, and sets the variables of its env files and of the flag's.
func (p *providerFlags) load(cmd *cobra.Command) (*config.Config, error) {
	c, err := loadConfig(cmd, p.configs)
	if err != nil {
		return nil, err
	}
	return c, engine.LoadEnvFiles(slices.Concat(c.Runtime.EnvFiles, p.envFiles)...)
}

func loadConfig(cmd *cobra.Command, files []string) (*config.Config, error) {
	c, err := config.Load(files)
	if err == nil {
		printWarnings(cmd, c.Warnings)
	}
	return c, err
}

// checkConfig holds the config to what the packages declare.
func checkConfig(cmd *cobra.Command, c *config.Config, loaded engine.Exports) error {
	warnings, err := c.Check(loaded)
	printWarnings(cmd, warnings)
	return err
}

// listExports loads the packages of opts, which c has given.
func listExports(cmd *cobra.Command, c *config.Config, opts engine.Options) (engine.Exports, error) {
	opts.OnEvent = progress.Lines(cmd.ErrOrStderr()).Event
	exports, err := engine.ListExports(cmd.Context(), opts)
	if err != nil {
		return exports, err
	}
	return exports, checkConfig(cmd, c, exports)
}

func printWarnings(cmd *cobra.Command, warnings []string) {
	display := progress.Lines(cmd.ErrOrStderr())
	if flag := cmd.Flags().Lookup("progress"); flag != nil && flag.Value.String() == report.JSON {
		display = progress.JSON(cmd.ErrOrStderr())
	}
	for _, warning := range warnings {
		display.Event(engine.Event{Time: time.Now().UTC(), Kind: engine.EventWarning, Message: warning})
	}
}

// options lays the flags over the config files. args are BENCHMARK [HARNESS [MODEL]], or none for an earlier run, whose
// folder is then earlierDir, or the one that --reuse names.
func (r *requestFlags) options(cmd *cobra.Command, args []string, earlierDir string) (engine.Options, error) {
	o := r.opts
	if err := checkFlags(cmd); err != nil {
		return o, err
	}
	var err error
	if o.Shard, err = parseShard(r.shard); err != nil {
		return o, err
	}
	if o.VerifierEnv, err = parseVariables(r.verifierEnv); err != nil {
		return o, err
	}
	c, err := loadConfig(cmd, r.configs)
	if err != nil {
		return o, err
	}

	var configured engine.Options
	// mayBeAlias is true if only the packages can tell under which id the config has the benchmark.
	mayBeAlias := false
	o.PolicyDirs, o.RecipeLocks = c.PolicyDirs, c.RecipeLocks
	if len(args) == 0 {
		applyRuntime(&o, placesOf(c.Runtime, earlierDir != ""), cmd.Flags().Changed)
		// If it cannot be read, the engine will say why.
		if earlier, err := results.Read(cmp.Or(earlierDir, filepath.Join(cmp.Or(o.ResultsDir, "results"), o.Reuse))); err == nil {
			configured = fromConfig(cmd, c, earlier.Run.Request, earlierDir != "")
		}
	} else {
		args = slices.Concat(args, []string{"", ""})
		o.Benchmark, o.Harness, o.Model = args[0], args[1], args[2]
		b, err := engine.LookupBenchmark(o.Benchmark)
		if err != nil { // it is a package's, or the engine will say why not
			b.ID, mayBeAlias = o.Benchmark, true
		}
		applyRuntime(&o, c.Runtime, cmd.Flags().Changed)
		applyRequest(&o, c.Runtime)
		if earlier, err := results.Read(filepath.Join(cmp.Or(o.ResultsDir, "results"), o.Reuse)); err == nil && o.Reuse != "" {
			o.Provider = cmp.Or(o.Provider, earlier.Run.Request.Environment.ID)
			if mayBeAlias {
				b.ID, mayBeAlias = earlier.Run.Request.Benchmark.ID, false
			}
		}
		o.Provider = cmp.Or(o.Provider, b.ProviderFor(o.Harness))
		if !cmd.Flags().Changed("starts-per-second") {
			o.StartsPerSecond = c.Runtime.StartsPerSecond[o.Provider]
		}
		configured = c.Options(b.ID, o.Harness, o.Provider)
	}

	if err := checkGatewayStays(cmd, o); err != nil {
		return o, err
	}

	var errs [5]error
	o.BenchmarkParams, errs[0] = layParams(configured.BenchmarkParams, "--benchmark-params", r.benchmarkParams)
	o.HarnessParams, errs[1] = layParams(configured.HarnessParams, "--harness-params", r.harnessParams)
	o.ModelParams, errs[2] = layParams(nil, "--model-params", r.modelParams)
	o.EnvParams, errs[3] = layParams(configured.EnvParams, envParamsFlag, r.envParams)
	o.RecipeParams, errs[4] = layParams(configured.RecipeParams, "--recipe-params", r.recipeParams)
	o.EnvDefaults = configured.EnvDefaults
	o.OnLoad = func(loaded engine.Exports) (plan.Params, error) {
		if err := checkConfig(cmd, c, loaded); err != nil || !mayBeAlias {
			return nil, err
		}
		b, _ := loaded.LookupBenchmark(o.Benchmark) // the engine has
		return layParams(c.Benchmarks[b.ID], "--benchmark-params", r.benchmarkParams)
	}
	return o, cmp.Or(errs[:]...)
}

func checkFlags(cmd *cobra.Command) error {
	given := func(name string) (string, bool) {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed {
			return flag.Value.String(), true
		}
		return "", false
	}
	for _, name := range []string{
		"k", "task-concurrency", "limit", "timeout-multiplier", "setup-timeout-multiplier", "agent-timeout-multiplier", "verifier-timeout-multiplier",
	} {
		// To the engine 0 is the default, which is not what a user who types it means.
		if value, ok := given(name); ok && (value == "0" || value[0] == '-') {
			return fmt.Errorf("--%s must be more than 0", name)
		}
	}
	for _, name := range []string{"path", "reuse", "run-id", "shard", "env", "results-dir"} {
		// As an unset shell variable gives it, and it would start a run other than the one that was meant.
		if value, ok := given(name); ok && value == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	if value, ok := given("max-retries"); ok && value[0] == '-' {
		return errors.New("--max-retries must be 0 or more")
	}
	return nil
}

// applyRuntime gives each flag that was not typed the config's value, or else none, which is the engine's default.
func applyRuntime(o *engine.Options, c config.Runtime, changed func(flag string) bool) {
	o.RecipeDirs, o.AllowEnv = slices.Concat(c.RecipeDirs, o.RecipeDirs), slices.Concat(c.AllowEnv, o.AllowEnv)
	o.AllowMounts, o.AllowParams = slices.Concat(c.AllowMounts, o.AllowMounts), slices.Concat(c.AllowParams, o.AllowParams)
	o.RecipeLimits, o.CacheDir, o.EnvFiles = c.Limits(), c.CacheDir, slices.Concat(c.EnvFiles, o.EnvFiles)
	retries := &o.MaxRetries
	for flag, fromConfig := range map[string]func(){
		"results-dir":        func() { o.ResultsDir = c.ResultsDir },
		"task-concurrency":   func() { o.Concurrency = c.TaskConcurrency },
		"k":                  func() { o.K = c.K },
		"max-retries":        func() { o.MaxRetries, retries = 0, c.MaxRetries },
		"timeout-multiplier": func() { o.TimeoutMultiplier = c.TimeoutMultiplier },
		"keep-environment":   func() { o.KeepEnvironment = c.KeepEnvironment },
		"keep-work":          func() { o.KeepWork = c.KeepWork },
		"max-cost":           func() { o.MaxCost = c.MaxCost },
		"max-tokens":         func() { o.MaxTokens = c.MaxTokens },
		"no-gateway":         func() { o.NoGateway = c.NoGateway },
	} {
		if !changed(flag) {
			fromConfig()
		}
	}
	if retries != nil {
		o.MaxRetries = cmp.Or(*retries, engine.NoRetries)
	}
}

// applyRequest is applyRuntime for what an earlier run has stored in its request.
func applyRequest(o *engine.Options, c config.Runtime) {
	o.SetupTimeoutMultiplier = cmp.Or(o.SetupTimeoutMultiplier, c.SetupTimeoutMultiplier)
	o.AgentTimeoutMultiplier = cmp.Or(o.AgentTimeoutMultiplier, c.AgentTimeoutMultiplier)
	o.VerifierTimeoutMultiplier = cmp.Or(o.VerifierTimeoutMultiplier, c.VerifierTimeoutMultiplier)
	if len(o.ExtraInstructions)+len(o.ExtraInstructionPaths) == 0 {
		o.ExtraInstructions, o.ExtraInstructionPaths = c.ExtraInstructions, c.ExtraInstructionPaths
	}
}

// parseVariables quotes no entry that it refuses, as that may be a secret.
func parseVariables(entries []string) (map[string]string, error) {
	env := map[string]string{}
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		if !ok || plan.CheckEnvName(name) != nil {
			return nil, errors.New("--verifier-env: want NAME=VALUE, or 'NAME=${VAR}' for a variable of yours")
		}
		env[name] = value // as with --env-params a later one wins, so a flag beats an experiment's file
	}
	return env, nil
}

const envParamsFlag = "--env-params"

// layParams lays each use of a flag over the config's parameters.
func layParams(params plan.Params, flag string, values []string) (plan.Params, error) {
	for _, text := range values {
		layer, err := config.ParseParams(flag, text)
		if err != nil {
			return nil, err
		}
		if flag != envParamsFlag {
			params = params.Merge(layer)
		} else if params, err = plan.EnvironmentParams(params, layer); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	return params, nil
}

func parseShard(text string) (shard engine.Shard, err error) {
	if text == "" {
		return shard, nil
	}
	index, count, _ := strings.Cut(text, "/")
	shard.Index, _ = strconv.Atoi(index)
	shard.Count, _ = strconv.Atoi(count)
	if shard.Index < 1 || shard.Index > shard.Count {
		return shard, fmt.Errorf("--shard: want I/N, with I from 1 to N, such as 2/4; got %q", text)
	}
	return shard, nil
}
