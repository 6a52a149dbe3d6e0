package scheduler

import (
	"context"
	"slices"
	"sync"

	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// prefetcher pulls and builds the images of the attempts that are next in line. It takes one at a time, so as to leave most of
// the network and the CPUs to those that are running.
//
// It starts no sandbox. The concurrency is the user's only limit on those, and so on their memory, GPUs and bills.
type prefetcher struct {
	jobs chan job
	// builds is false if attempts run one at a time, since a build's steps would then run beside an agent that was to be alone.
	builds bool
	done   sync.WaitGroup
}

// newPrefetcher returns one that works until ctx ends, and that is offered at most so many jobs.
func newPrefetcher(ctx context.Context, most int, builds bool) *prefetcher {
	p := &prefetcher{jobs: make(chan job, most), builds: builds}
	p.done.Go(func() {
		// A job for which there is no room is tried again at the next offer. No later one goes first, to take its room.
		var waiting []job
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case next := <-p.jobs:
				waiting = append(waiting, next)
				for len(waiting) > 0 && ctx.Err() == nil && p.fetch(ctx, waiting[0]) {
					waiting = slices.Delete(waiting, 0, 1)
				}
			}
		}
	})
	return p
}

// fetch returns false if it has to wait for room.
func (p *prefetcher) fetch(ctx context.Context, j job) bool {
	provider, ok := j.run.link.provider.(providers.Prefetcher)
	if !ok || j.run.stopped.Load() || j.lot.left.Load() == 0 {
		return true
	}
	specs := slices.DeleteFunc(j.specs(), func(spec providers.Spec) bool {
		return !p.builds && slices.ContainsFunc(spec.Sources(), func(source plan.Plan) bool { return source.Dockerfile != "" })
	})
	if len(specs) > 0 && !j.lot.begun.Load() && !j.reserveRoom(ctx, true) {
		return false
	}
	for _, spec := range specs {
		limited, cancel := sandboxio.Within(ctx, spec.Plan.Timeouts.Setup)
		provider.Prefetch(limited, spec)
		cancel()
	}
	return true
}

// offer never waits.
func (p *prefetcher) offer(j job) { p.jobs <- j }

func (p *prefetcher) wait() { p.done.Wait() }
