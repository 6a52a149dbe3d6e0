package config

import (
	"reflect"

	"github.com/galley/galley/engine/schema"
	"github.com/galley/galley/providers"
)

// Schema returns the JSON Schema of galley.yaml.
func Schema() schema.Schema {
	whole := schema.Of(reflect.TypeFor[Config]())
	sections := whole.Properties()
	sections.Set("benchmarks", schema.ByID(schema.Benchmarks()))
	sections.Set("harnesses", schema.ByID(schema.Harnesses()))
	envParams := schema.Object(schema.Providers(func(info providers.Info) schema.Schema { return schema.EnvParams(info) }))
	sections.Set("environments", envParams)
	sections.Set("defaults", envParams)
	sections["runtime"].Properties().Set("starts_per_second", schema.Object(schema.Providers(func(providers.Info) schema.Schema {
		return schema.Of(reflect.TypeFor[float64]())
	})))
	for key, property := range sections["runtime"].Properties() {
		if isMultiplier(key) {
			property["exclusiveMinimum"] = 0
		}
	}
	return schema.Document("galley.yaml", whole)
}
