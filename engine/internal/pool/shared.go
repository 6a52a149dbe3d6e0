package pool

import (
	"cmp"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

// Shared is what the pools of an experiment's runs have in common if they have one provider.
type Shared struct {
	pace *rate.Limiter
	// removals are those that no attempt waits for.
	removals errgroup.Group
	// awaiting makes one wait of all attempts' waits for a provider that is gone, and gone is set if it stayed away.
	awaiting singleflight.Group
	gone     atomic.Pointer[error]
}

// NewShared is for so many attempts at once, whose sandboxes start at that pace.
func NewShared(pace *rate.Limiter, concurrency int) *Shared {
	s := &Shared{pace: pace}
	s.removals.SetLimit(concurrency)
	return s
}

// NewPace returns a limit on starts. 0 is none.
func NewPace(perSecond float64) *rate.Limiter {
	return rate.NewLimiter(cmp.Or(rate.Limit(perSecond), rate.Inf), 1)
}

// Settle waits for the removals that no attempt waits for. No attempt may be running.
func (s *Shared) Settle() {
	_ = s.removals.Wait() // none fails
}

// Gone returns an error once the provider has been given up on.
func (s *Shared) Gone() error {
	if err := s.gone.Load(); err != nil {
		return *err
	}
	return nil
}
