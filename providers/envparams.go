package providers

import (
	"fmt"
	"maps"
	"slices"

	"github.com/galley/galley/engine/plan"
)

// CheckEnvParams refuses the user's environment parameters unless each is a sound field of the plan, or one of the
// provider's parameters.
func (info Info) CheckEnvParams(params plan.Params) error {
	params, err := plan.EnvironmentParams(params)
	if err != nil {
		return err
	}
	known := slices.Concat(plan.Keys(nil), info.paramNames())
	for _, key := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(known, key) {
			return unknownEnvParam(key, known)
		}
	}
	_, err = plan.NewDraft(plan.Request{Environment: plan.Choice{ID: info.ID, Params: params}}, plan.Task{})
	return err
}

// unknownEnvParam also looks one level down, since memory_mb outside resources is a likelier slip than a misspelling.
func unknownEnvParam(key string, known []string) error {
	for _, record := range plan.Keys(nil) {
		inside := plan.Keys(plan.Path{record})
		if near := plan.Nearest(key, inside); near == key || near != "" && plan.Nearest(key, known) == "" {
			return fmt.Errorf(`unknown key %q (did you mean {%q: {%q: ...}}?)`, key, record, near)
		}
	}
	return plan.Unknown("key", key, known)
}
