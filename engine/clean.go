package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/owner"
	"github.com/galley/galley/engine/internal/planner"
	"github.com/galley/galley/engine/internal/pool"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// LoadEnvFiles does what [Options.EnvFiles] does, for a call that has no such option: a provider's address and
// credentials may be in those files. An error is a [*PreflightError].
func LoadEnvFiles(paths ...string) error {
	if err := planner.LoadEnvFiles(paths, &redact.Secrets{}); err != nil {
		return refusal(err)
	}
	return nil
}

// CleanOptions say where to look for sandboxes.
type CleanOptions struct {
	Provider  string
	EnvParams plan.Params
	// Drivers must include the provider's.
	Drivers []providers.Driver
	// RunID, if set, leaves out the sandboxes of every other run.
	RunID  string
	DryRun bool
}

// FoundSandbox is a sandbox that some run started.
type FoundSandbox struct {
	Provider string `json:"provider"`
	ID       string `json:"id"`
	RunID    string `json:"run_id"`
	// Owner is "dead", "alive", or "unknown" if it ran on another machine.
	Owner   string `json:"owner"`
	Removed bool   `json:"removed"`
}

// Clean removes the sandboxes whose owner is known to be dead, and returns all that it found.
// If it could not open the provider, the error is a [*PreflightError].
func Clean(ctx context.Context, opts CleanOptions) ([]FoundSandbox, error) {
	call := newCall(planner.Options{Provider: opts.Provider, EnvParams: opts.EnvParams, Drivers: opts.Drivers}, nil)
	provider, err := call.planner.OpenProvider(ctx)
	if err != nil {
		return nil, refusal(err)
	}
	defer provider.Close()
	listed, err := provider.List(ctx)
	if err != nil {
		return nil, err
	}

	var found []FoundSandbox
	var dead []string
	for _, sb := range listed {
		if opts.RunID != "" && sb.Labels[providers.LabelRun] != opts.RunID {
			continue
		}
		state := owner.StateOf(sb.Labels[providers.LabelOwner])
		found = append(found, FoundSandbox{Provider: opts.Provider, ID: sb.ID, RunID: sb.Labels[providers.LabelRun], Owner: string(state)})
		if state == owner.Dead && !opts.DryRun {
			dead = append(dead, sb.ID)
		}
	}
	errs := pool.RemoveAll(ctx, provider, dead)
	for i, sb := range found {
		at := slices.Index(dead, sb.ID)
		found[i].Removed = at >= 0 && errs[at] == nil
	}
	slices.SortFunc(found, func(a, b FoundSandbox) int {
		return cmp.Or(strings.Compare(a.RunID, b.RunID), strings.Compare(a.ID, b.ID))
	})
	return found, errors.Join(errs...)
}
