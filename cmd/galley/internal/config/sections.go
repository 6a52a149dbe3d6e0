package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// A reader lays one file over the config.
type reader struct {
	*Config
	from source
}

func (r reader) readSection(name string, section node) error {
	sections := map[string]func(string, node) error{
		"runtime": r.readRuntime, "benchmarks": r.readBenchmark, "harnesses": r.readHarness,
		"environments": readByProvider(r.Environments), "defaults": readByProvider(r.Defaults), "recipe_params": r.readRecipeParam,
	}
	if sections[name] == nil {
		return section.at(plan.Unknown("section", name, slices.Sorted(maps.Keys(sections))))
	}
	return section.each(sections[name])
}

func isMultiplier(key string) bool { return strings.HasSuffix(key, "timeout_multiplier") }

func (r reader) readRuntime(key string, n node) error {
	value, err := n.value()
	if err != nil {
		return err
	}
	if key == "recipe_params" || key == "defaults" {
		return n.at(fmt.Errorf("%s is a section of its own, beside runtime", key))
	}
	number := 1.0 // which a null leaves as it is
	switch {
	case n.yaml.Decode(&number) != nil:
	case isMultiplier(key) && number <= 0: // 0 may be meant as no limit
		return n.at(fmt.Errorf("%s: want a number above 0, got %v", key, value))
	case number < 0:
		return n.at(fmt.Errorf("%s: want a number that is not negative, got %v", key, value))
	}
	if limits, ok := value.(map[string]any); ok && key == "starts_per_second" {
		for id := range limits {
			if _, err := providers.Lookup(id); err != nil {
				return n.at(err)
			}
		}
	}
	values := plan.Params{key: value}
	if err := r.from.rebase(values, runtimePaths); err != nil {
		return n.at(err)
	}
	now := &r.Runtime
	lists := map[string][]string{
		"recipe_dirs": now.RecipeDirs, "allow_env": now.AllowEnv, "allow_mounts": now.AllowMounts, "allow_params": now.AllowParams,
		"env_files": now.EnvFiles, "extra_instructions": now.ExtraInstructions, "extra_instruction_paths": now.ExtraInstructionPaths,
	}
	if earlier, addsUp := lists[key]; addsUp {
		items, isList := values[key].([]any)
		if !isList && value != nil {
			items = []any{values[key]}
		}
		before, _ := plan.Normalize(earlier) // they are strings that passed it once
		values[key] = append(before.([]any), items...)
	}
	return n.at(values.Decode(now))
}

func (r reader) readBenchmark(id string, n node) error {
	check := anyParams
	if b, err := engine.LookupBenchmark(id); err == nil {
		id, check = b.ID, b.CheckParams
	} else {
		r.unchecked = append(r.unchecked, entry{id, n, benchmarksOf})
	}
	params, err := n.params(check)
	err = cmp.Or(err, n.at(r.from.rebaseParams(params)))
	r.Benchmarks[id] = r.Benchmarks[id].Merge(params)
	return err
}

func (r reader) readHarness(id string, n node) error {
	h, err := engine.LookupHarness(id)
	var params plan.Params
	if err == nil {
		params, err = n.params(h.CheckParams)
		err = cmp.Or(err, n.at(r.from.rebaseParams(params)))
	} else { // a package's harness reads no file of this machine, so none of its parameters is such a path
		r.unchecked = append(r.unchecked, entry{id, n, harnessesOf})
		params, err = n.params(anyParams)
	}
	r.Harnesses[id] = r.Harnesses[id].Merge(params)
	return err
}

func anyParams(plan.Params) error { return nil }

// readRecipeParam checks nothing: only the packages know their parameters.
func (r reader) readRecipeParam(name string, n node) error {
	value, err := n.value()
	r.RecipeParams = r.RecipeParams.Merge(plan.Params{name: value})
	return err
}

// readByProvider returns the reader of a section that has the form of --env-params for each provider.
func readByProvider(section map[string]plan.Params) func(string, node) error {
	return func(id string, n node) error {
		info, err := providers.Lookup(id)
		if err != nil {
			return n.at(err)
		}
		params, err := n.params(func(params plan.Params) error {
			if _, misplaced := params["defaults"]; misplaced {
				return errors.New("defaults is a section of its own, beside environments: write defaults: {" + id + ": {...}}")
			}
			return info.CheckEnvParams(params)
		})
		if err != nil {
			return err
		}
		section[id], err = plan.EnvironmentParams(section[id], params)
		return n.at(err)
	}
}
