package engine

import (
	"context"
	"sync"

	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/providers"
)

// prefetcher fetches the images of the attempts that are next in line. It takes one at a time, so as to leave most of
// the network to those that are starting.
type prefetcher struct {
	tasks chan *readyTask
	done  sync.WaitGroup
}

// newPrefetcher returns one that works until ctx ends. If the provider cannot prefetch, it drops what it is offered.
func (s *sandboxes) newPrefetcher(ctx context.Context) *prefetcher {
	p := &prefetcher{tasks: make(chan *readyTask, s.Concurrency)}
	provider, ok := s.provider.(providers.Prefetcher)
	if !ok {
		return p
	}
	p.done.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case t := <-p.tasks:
				for _, sandbox := range t.sandboxPlans() {
					limited, cancel := sandboxio.Within(ctx, sandbox.Timeouts.Setup)
					provider.Prefetch(limited, providers.Spec{Plan: sandbox, TaskDir: t.Dir, Progress: s.events.note})
					cancel()
				}
			}
		}
	})
	return p
}

// offer never waits: the attempt fetches for itself what a prefetcher that is behind did not.
func (p *prefetcher) offer(t *readyTask) {
	select {
	case p.tasks <- t:
	default:
	}
}

func (p *prefetcher) wait() { p.done.Wait() }

// needsSandbox is false for an absent or empty prediction, which fails with none.
func (a *attempt) needsSandbox() bool {
	return !a.harness.NoSandbox || a.folder.Run.Inputs.Predictions[a.task.stored.ID] != ""
}
