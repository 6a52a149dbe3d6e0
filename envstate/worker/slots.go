package worker

import (
	"context"
	"sync/atomic"
)

// slots counts the sessions in hand. Unlike a semaphore it can be overfull, since a worker may inherit more sandboxes
// than its limit.
type slots struct {
	limit int64
	taken atomic.Int64
	freed chan struct{}
}

func newSlots(limit int) *slots { return &slots{limit: int64(limit), freed: make(chan struct{}, 1)} }

func (s *slots) take()      { s.taken.Add(1) }
func (s *slots) full() bool { return s.taken.Load() >= s.limit }

func (s *slots) free() {
	s.taken.Add(-1)
	select {
	case s.freed <- struct{}{}:
	default:
	}
}

// wait reports whether there is room, as opposed to ctx having ended. Only one goroutine may call it.
func (s *slots) wait(ctx context.Context) bool {
	for s.full() && ctx.Err() == nil {
		select {
		case <-s.freed:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
