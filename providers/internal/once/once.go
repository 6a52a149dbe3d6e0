// Package once fetches each image once, however many sandboxes ask for it.
package once

import (
	"context"
	"sync"

	"github.com/galley/galley/engine/plan"
)

// Images holds what came of each fetch. Its zero value is ready for use.
type Images[T any] struct{ byKey sync.Map }

type entry[T any] struct {
	turn  chan struct{}
	done  bool
	image T
	err   error
}

// Get lets one caller at a time fetch the image with this key, and keeps the outcome unless another try might differ.
func (m *Images[T]) Get(ctx context.Context, key string, fetch func() (T, error)) (image T, err error) {
	stored, _ := m.byKey.LoadOrStore(key, &entry[T]{turn: make(chan struct{}, 1)})
	e := stored.(*entry[T])
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return image, ctx.Err()
	}
	if e.done {
		return e.image, e.err
	}
	if image, err = fetch(); err != nil {
		fault := plan.AsFault(err, plan.FaultImage)
		if ctx.Err() != nil || fault.Transient {
			return image, err
		}
		err = fault
	}
	e.done, e.image, e.err = true, image, err
	return image, err
}
