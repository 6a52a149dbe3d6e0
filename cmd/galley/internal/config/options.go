package config

import (
	"cmp"
	"slices"

	"github.com/galley/galley/engine"
)

// Packages returns the options that load the config's recipe packages, and then those in more.
func (c *Config) Packages(more ...string) engine.Options {
	return engine.Options{
		PolicyDirs: c.PolicyDirs, RecipeDirs: slices.Concat(c.Runtime.RecipeDirs, more),
		RecipeLocks: c.RecipeLocks, RecipeLimits: c.Runtime.Limits(), CacheDir: c.Runtime.CacheDir,
	}
}

// Options returns all that the config says about the plans of a request. provider may be empty, for the default.
func (c *Config) Options(benchmark, harness, provider string) engine.Options {
	if b, err := engine.LookupBenchmark(benchmark); err == nil { // if not, the engine will say why
		benchmark, provider = b.ID, cmp.Or(provider, b.ProviderFor(harness))
	}
	o, r := c.Packages(), c.Runtime
	o.Benchmark, o.Harness, o.Provider = benchmark, harness, provider
	o.BenchmarkParams, o.HarnessParams, o.RecipeParams = c.Benchmarks[benchmark], c.Harnesses[harness], c.RecipeParams
	o.EnvParams, o.EnvDefaults = c.Environments[provider], c.Defaults[provider]
	o.AllowEnv, o.AllowMounts, o.AllowParams, o.TimeoutMultiplier = r.AllowEnv, r.AllowMounts, r.AllowParams, r.TimeoutMultiplier
	o.SetupTimeoutMultiplier, o.AgentTimeoutMultiplier = r.SetupTimeoutMultiplier, r.AgentTimeoutMultiplier
	o.VerifierTimeoutMultiplier = r.VerifierTimeoutMultiplier
	return o
}
