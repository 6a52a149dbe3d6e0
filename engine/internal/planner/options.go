package planner

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/catalog"
	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/packages"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// Options are those of [engine.Options] that planning needs, which says what each means, and a few of the engine's own.
type Options struct {
	Benchmark, Harness, Model, Provider                    string
	BenchmarkParams, HarnessParams, ModelParams, EnvParams plan.Params
	ModelBaseURL, ModelAPIKey                              string

	EnvFiles, ExtraInstructionPaths, ExtraInstructions []string

	Drivers []providers.Driver

	Path           string
	Tasks, Exclude []string
	Limit          int
	Shard          Shard
	InlineTasks    []plan.Task
	// InlineRows stand for the data of a benchmark that has a task function.
	InlineRows []formats.Row
	// WholeTasks keeps every task in memory as its format made it, for a caller that looks inside.
	WholeTasks bool

	PolicyDirs                []string
	RecipeDirs, Recipes       []string
	WithRecipes, NoRecipes    []string
	RecipeParams, EnvDefaults plan.Params
	RecipeLimits              recipe.Limits
	RecipeLocks               map[string]string
	RecipesOffline            bool
	// Registry, if not nil, is planned with in place of RecipeDirs, so that a package's golden cases share one load.
	Registry *recipe.Registry
	OnLoad   func(*recipe.Registry, *catalog.Catalog) (plan.Params, error)

	TimeoutMultiplier                  float64
	Multipliers                        plan.Multipliers
	CacheDir                           string
	AllowEnv, AllowMounts, AllowParams []string

	ResultsDir, RunID, Reuse string
	Rerun                    []string
	// Peer is the folder of a run whose tasks a new one is to have, as it joins that run's experiment.
	Peer string
	// Regrade is the folder of a run whose work is to be graded again.
	Regrade                    string
	Concurrency, K, MaxRetries int
	StartsPerSecond            float64
	KeepEnvironment, KeepWork  bool
	MaxCost                    float64
	MaxTokens                  int64
	NoGateway                  bool

	// OwnHarness, if not nil, takes the place of the one that Harness names. No package has it, so its run cannot be resumed.
	OwnHarness *agents.Harness
}

// Shard is one of Count equal parts of the tasks. Index counts from 1. The zero value is all of them.
type Shard struct{ Index, Count int }

// NoRetries is the MaxRetries of none, since 0 stands for the default.
const NoRetries = -1

// settle checks the numbers, and gives each option that is not set its default.
func (o *Options) settle() error {
	const most = 100_000
	var refused problem.List
	if o.MaxRetries = cmp.Or(o.MaxRetries, 2); o.MaxRetries == NoRetries {
		o.MaxRetries = 0
	}
	for _, n := range []struct {
		flag  string
		value float64
	}{
		{"--limit", math.Min(float64(o.Limit), 0)}, {"--k", float64(o.K)}, {"--task-concurrency", float64(o.Concurrency)},
		{"--max-retries", float64(o.MaxRetries)}, {"--timeout-multiplier", o.TimeoutMultiplier},
		{"--starts-per-second", o.StartsPerSecond}, {"--setup-timeout-multiplier", o.Multipliers.Setup},
		{"--agent-timeout-multiplier", o.Multipliers.Agent}, {"--verifier-timeout-multiplier", o.Multipliers.Verifier},
	} {
		if n.value < 0 || n.value > most || math.IsNaN(n.value) {
			refused.Add("", fmt.Errorf("%s: %v is not a number from 0 to %d", n.flag, n.value, most))
		}
	}
	o.checkCaps(&refused)
	if shard := o.Shard; shard != (Shard{}) && (shard.Index < 1 || shard.Index > shard.Count) {
		refused.Add("", fmt.Errorf("--shard: %d/%d is not a shard; they count from 1/N to N/N", shard.Index, shard.Count))
	}
	o.K, o.Concurrency, o.TimeoutMultiplier = cmp.Or(o.K, 1), cmp.Or(o.Concurrency, 4), cmp.Or(o.TimeoutMultiplier, 1)
	o.CacheDir = packages.CacheDir(o.CacheDir)
	return refused.Err()
}

// runIDForm is what every provider takes as a label, and every disk as a folder's name.
var runIDForm = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

// CheckRunID refuses an id that no run can have.
func CheckRunID(id string) error {
	if !runIDForm.MatchString(id) {
		return fmt.Errorf("%q is not a run id: use up to 63 letters, digits, dots, hyphens and underscores, "+
			"with a letter or digit at each end (--results-dir names the folder that holds runs)", id)
	}
	return nil
}

// nameNewRun settles the id of a run that has no folder yet.
func (o *Options) nameNewRun(kind string) error {
	o.RunID = cmp.Or(o.RunID, fmt.Sprintf("%s-%s-%s", time.Now().UTC().Format("20060102-150405"), kind, strings.ToLower(rand.Text()[:4])))
	if err := CheckRunID(o.RunID); err != nil {
		return err
	}
	if _, err := os.Lstat(o.Dir()); err == nil {
		return fmt.Errorf("%s exists already: resume it with %s, or choose another --run-id", o.Dir(), ResumeCommand(o.Dir()))
	}
	return nil
}

// ResumeCommand is for the run or the experiment at dir. It names even the default folder, as a config may name another.
func ResumeCommand(dir string) string {
	if base := filepath.Base(dir); base == "." || base == ".." {
		dir = results.RealPath(dir)
	}
	return shellescape.QuoteCommand([]string{"galley", "run", "--results-dir", filepath.Dir(dir), "--reuse", filepath.Base(dir)})
}

// Dir is the run's folder.
func (o *Options) Dir() string { return filepath.Join(o.ResultsDir, o.RunID) }

// NewFolder returns the path that a new run of this kind would have, for one that is made of several.
func (o Options) NewFolder(kind string) (string, error) {
	o.ResultsDir = cmp.Or(o.ResultsDir, "results")
	if _, err := os.Lstat(o.Dir()); err == nil && o.RunID != "" {
		return "", fmt.Errorf("%s exists already: choose another --run-id", o.Dir())
	}
	err := o.nameNewRun(kind)
	return o.Dir(), err
}
