// Package planner does all that comes before a run's first sandbox, and changes nothing on the way, though a benchmark
// may fetch its data:
//
//	options -> request -> chosen tasks -> default plans -> recipes -> checks    [Planner.Plan]
//	-> the tasks' steps -> the earlier run -> the provider -> the agent         [Planner.Preflight]
package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/galley/galley/engine/internal/catalog"
	"github.com/galley/galley/engine/internal/events"
	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/packages"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/internal/shelf"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// Planner holds one request: the options, checked and with their defaults, and what they name.
type Planner struct {
	opts Options
	// recipes is open from readRequest until nothing more is to be called, and catalog is what it declares.
	recipes   *recipe.Registry
	catalog   *catalog.Catalog
	benchmark catalog.Benchmark
	harness   catalog.Harness
	provider  *providers.Info
	// gateway has no service until a judge or an agent is made ready.
	gateway *gateway.Gateway
	// earlier is the run that is resumed or regraded, or nil.
	earlier *earlier
	// peer is the run that Options.Peer names, or nil.
	peer *earlier
	// plansOnly is true if that run is only planned, which needs neither its lock nor its secrets.
	plansOnly bool
	// runsNothing is true if the caller wants only plans.
	runsNothing bool
	// request is what recipes see and the run folder stores, so it has no secret.
	request plan.Request
	// private is the request with its secrets, and users is the plan of that alone, with no task or recipe.
	private plan.Request
	users   plan.Plan
	// hidden are the user's values that hold a secret, as recipes see them and as they are.
	hidden []plan.Change

	// records has the plans of a run's tasks, as its folder is to store them.
	records shelf.Shelf

	secrets  *redact.Secrets
	events   *events.Stream
	warnings problem.List
	// suspects are the warnings that may explain a refusal.
	suspects []problem.Problem
	// withheld holds the names of the host's variables that have drawn a warning.
	withheld sync.Map
}

// New returns a planner that has checked nothing yet. It adds every secret that it meets to secrets.
func New(opts Options, secrets *redact.Secrets, events *events.Stream) *Planner {
	secrets.AddFromHost(os.Environ())
	return &Planner{opts: opts, secrets: secrets, events: events, warnings: problem.List{ByCause: true}}
}

// readRequest finds what the options name, and checks them.
func (s *Planner) readRequest(ctx context.Context) (err error) {
	if err := cmp.Or(LoadEnvFiles(s.opts.EnvFiles, s.secrets), s.opts.settle()); err != nil {
		return err
	}
	if s.recipes, s.catalog, err = s.LoadPackages(ctx); err != nil {
		return err
	}
	if s.benchmark, err = s.catalog.Benchmark(s.opts.Benchmark); err != nil {
		if _, err := os.Stat(filepath.Join(s.opts.Benchmark, "__init__.star")); err == nil && !slices.Contains(s.opts.RecipeDirs, s.opts.Benchmark) {
			return fmt.Errorf("%s is a package, not a benchmark: name a benchmark that it declares, and pass --recipe-dir %[1]s", s.opts.Benchmark)
		} else if found, _ := os.Stat(s.opts.Benchmark); found != nil && found.IsDir() {
			return fmt.Errorf("%s is a folder, not a benchmark: for tasks in Harbor's format, name the benchmark harbor and pass --path %[1]s", s.opts.Benchmark)
		}
		return orOfAPackage(err)
	}
	if s.earlier != nil && s.benchmark.ID != s.earlier.Run.Request.Benchmark.ID { // it was no alias, so preflight will refuse it
		s.opts.BenchmarkParams = s.earlier.given.BenchmarkParams
	}
	if err := s.findProvider(cmp.Or(s.opts.Provider, catalog.DefaultProvider(s.benchmark, s.opts.Harness))); err != nil {
		return err
	}
	if own := s.opts.OwnHarness; own != nil {
		s.opts.Harness, s.harness = own.ID, catalog.Harness{Harness: *own, Builtin: true}
	} else if s.opts.Harness != "" {
		if s.harness, err = s.catalog.Harness(s.opts.Harness); err != nil {
			return orOfAPackage(err)
		}
	}
	if s.opts.OnLoad != nil {
		if params, err := s.opts.OnLoad(s.recipes, s.catalog); err != nil {
			return err
		} else if params != nil {
			s.opts.BenchmarkParams = params
		}
	}
	for _, step := range []func() error{
		s.readParams, s.readInstruction, s.readSelection, s.checkEnvParams, s.findHidden, s.findHiddenParams, s.checkSlips,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	s.gateway = gateway.New(gateway.Options{
		Cap: gateway.Limit{Cost: s.opts.MaxCost, Tokens: s.opts.MaxTokens}, Warn: s.events.Warn, Note: s.events.Note,
	})
	return nil
}

func orOfAPackage(unknown error) error {
	return fmt.Errorf("%w: for one that a package declares, name the package with --recipe-dir", unknown)
}

// Plan returns the plans of the chosen tasks, and the warnings. Its error is a [*problem.Refusal]. If that is about
// single tasks, the plans of the others come with it. If take is not nil it gets the plans instead, a batch at a time, with
// how many tasks were chosen.
func (s *Planner) Plan(ctx context.Context, take func(tasks []*Planned, chosen int)) (_ []*Planned, _ []problem.Problem, err error) {
	defer s.closePackages()
	defer func() {
		if err = s.refusal(err); err != nil {
			s.WarnOfSuspects()
		}
	}()
	s.runsNothing = true
	if s.opts.Reuse != "" || s.opts.Peer != "" {
		s.plansOnly = true
		if err := s.openEarlier(); err != nil {
			return nil, nil, err
		}
	}
	if err := s.readRequest(ctx); err != nil {
		return nil, nil, err
	}
	var refused problem.List
	all, err := s.planAll(ctx, &refused, take)
	if err != nil {
		return nil, nil, err
	}
	return all.tasks, s.Warnings(), refused.Err()
}

// LoadPackages loads those that the options name, and notes what they print.
func (s *Planner) LoadPackages(ctx context.Context) (*recipe.Registry, *catalog.Catalog, error) {
	registry, err := s.loadRegistry(ctx)
	if err != nil {
		return nil, nil, err
	}
	declared, err := catalog.Of(registry)
	if err != nil {
		return nil, nil, errors.Join(err, registry.Close())
	}
	return registry, declared, nil
}

func (s *Planner) closePackages() {
	if s.recipes != nil {
		s.recipes.Close()
	}
}

func (s *Planner) loadRegistry(ctx context.Context) (*recipe.Registry, error) {
	o := &s.opts
	choice := recipe.Choice{Only: o.Recipes, With: o.WithRecipes, Without: o.NoRecipes}
	if o.Registry != nil {
		return o.Registry.Choose(choice)
	}
	note := func(line string) { s.events.Note(s.scrub(line)) }
	sources := packages.Options{
		CacheDir: o.CacheDir, Offline: o.RecipesOffline, Locks: o.RecipeLocks, Progress: note,
		Warn: func(message string) { s.warnings.Add("", errors.New(message)) },
	}
	if s.earlier != nil {
		sources.Earlier = s.earlier.Run.Recipes
	}
	return recipe.Load(ctx, recipe.Options{
		Dirs: slices.Concat(o.PolicyDirs, o.RecipeDirs), Sources: sources, Choice: choice, Limits: o.RecipeLimits, Print: note,
	})
}

// WarnOfSuspects is for after a refusal. That holds no warnings, yet one is often its cause: a recipe that was passed over,
// or a refused task's misspelt key.
func (s *Planner) WarnOfSuspects() {
	for _, warning := range s.suspects {
		s.events.Warn(warning.String())
	}
}

// Warnings returns those so far.
func (s *Planner) Warnings() []problem.Problem {
	for i, warning := range s.warnings.Problems {
		s.warnings.Problems[i].Message = s.secrets.String(warning.Message)
	}
	return s.warnings.Problems
}
