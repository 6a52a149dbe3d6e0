// Package pool starts a run's sandboxes, at the provider's pace, and sees that none is left.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galley/galley/engine/internal/events"
	"github.com/galley/galley/engine/internal/owner"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

const (
	// CleanupTime bounds a removal, which goes on after the run's context has ended.
	CleanupTime = 2 * time.Minute
	// Slack is time for galley's own steps around a phase.
	Slack = 10 * time.Minute
	// unlimited is what a phase with no timeout adds to a sandbox's lifetime.
	unlimited = 8 * time.Hour
)

// Spec returns the sandbox that a plan asks for.
func Spec(p plan.Plan, taskDir string) providers.Spec {
	lifetime := 2 * Slack
	for _, timeout := range []plan.Seconds{p.Timeouts.Setup, p.Timeouts.Agent, p.Timeouts.Verifier} {
		lifetime += cmp.Or(timeout.Duration(), unlimited)
	}
	return providers.Spec{
		Plan: p, TaskDir: taskDir, Lifetime: lifetime,
		Dirs: []string{"/logs/agent", "/logs/verifier", "/logs/artifacts"},
	}
}

// Options say whose sandboxes a pool makes.
type Options struct {
	Provider providers.Provider
	Info     *providers.Info
	RunID    string
	// Shared, if nil, is the pool's own: at the provider's pace, for Concurrency attempts at once.
	Shared      *Shared
	Concurrency int
	// Keep leaves every sandbox running.
	Keep   bool
	Events *events.Stream
}

// Pool is safe for concurrent use.
type Pool struct {
	opts Options
	// Owner is the label by which this process's sandboxes are known.
	Owner string
	*Shared
}

// New returns a pool with no sandboxes.
func New(opts Options) *Pool {
	if opts.Shared == nil {
		opts.Shared = NewShared(NewPace(opts.Info.StartsPerSecond), opts.Concurrency)
	}
	return &Pool{opts: opts, Owner: owner.New(), Shared: opts.Shared}
}

// Keeps reports whether sandboxes are left running.
func (p *Pool) Keeps() bool { return p.opts.Keep }

// Admit waits until the provider has room for an attempt that runs these sandboxes, and keeps it until leave is called.
func (p *Pool) Admit(ctx context.Context, specs []providers.Spec) (leave func()) {
	if provider, ok := p.opts.Provider.(providers.Admitter); ok && len(specs) > 0 {
		return provider.Admit(ctx, specs...)
	}
	return func() {}
}

// Pace waits until another sandbox may start.
func (p *Pool) Pace(ctx context.Context) error {
	if err := p.pace.Wait(ctx); err != nil {
		return plan.Transientf(plan.FaultProvider, "waiting for a turn to start a sandbox: %w", err)
	}
	return nil
}

// Labels are those of the run's sandboxes.
func (p *Pool) Labels() map[string]string {
	return map[string]string{providers.LabelRun: p.opts.RunID, providers.LabelOwner: p.Owner}
}

// Start starts a sandbox with the run's labels.
func (p *Pool) Start(ctx context.Context, spec providers.Spec) (providers.Sandbox, error) {
	spec.Labels = p.Labels()
	sb, err := p.opts.Provider.Start(ctx, spec)
	if err != nil {
		return nil, plan.AsFault(err, plan.FaultProvider)
	}
	return sb, nil
}

// Remove closes a sandbox, unless they are kept. If that fails, Sweep tries again.
func (p *Pool) Remove(ctx context.Context, sb providers.Sandbox) {
	if p.opts.Keep {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTime)
	defer cancel()
	if err := sb.Close(ctx); err != nil {
		p.opts.Events.Warn(fmt.Sprintf("removing the sandbox %s: %v", sb.ID(), err))
	}
}

// Discard is Remove in the background, unless the sandbox counts against the next one's quota.
func (p *Pool) Discard(ctx context.Context, sb providers.Sandbox) {
	if !p.opts.Info.NoQuota {
		p.Remove(ctx, sb)
		return
	}
	p.removals.Go(func() error {
		p.Remove(ctx, sb)
		return nil
	})
}

// Sweep removes by their labels any sandboxes of these owners that a failed call has left. A run's earlier owners belong
// among them, since a call that one made as it died may have landed after the resume began.
func (p *Pool) Sweep(ctx context.Context, owners []string) {
	p.Settle()
	if len(owners) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTime)
	defer cancel()
	if _, err := p.RemoveOwned(ctx, owners, nil); err != nil {
		p.opts.Events.Warn(fmt.Sprintf("some sandboxes may be left (galley clean --env %s removes them): %v", p.opts.Info.ID, err))
	}
}

// RemoveOwned removes the sandboxes of these owners, but for those that are spared, and counts them. It goes by owner,
// since a run in another results folder may have the same id.
func (p *Pool) RemoveOwned(ctx context.Context, owners []string, spared map[string]bool) (int, error) {
	listed, err := p.opts.Provider.List(ctx)
	if err != nil {
		return 0, err
	}
	var ids []string
	for _, sb := range listed {
		if slices.Contains(owners, sb.Labels[providers.LabelOwner]) && !spared[sb.ID] {
			ids = append(ids, sb.ID)
		}
	}
	return len(ids), errors.Join(RemoveAll(ctx, p.opts.Provider, ids)...)
}

// RemoveAll removes sandboxes side by side, and returns each removal's error.
func RemoveAll(ctx context.Context, provider providers.Provider, ids []string) []error {
	errs := make([]error, len(ids))
	var group errgroup.Group
	group.SetLimit(8)
	for i, id := range ids {
		group.Go(func() error {
			errs[i] = provider.Remove(ctx, id)
			return nil
		})
	}
	_ = group.Wait() // none fails, so that all are tried
	return errs
}
