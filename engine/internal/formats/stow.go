package formats

import (
	"context"
	"errors"

	"github.com/galley/galley/engine/internal/shelf"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
)

// Stowage keeps the tasks of a format that reads rows out of memory, as there may be more rows than it can hold.
type Stowage struct {
	// Wanted is asked about each task in turn, and is false of one that will surely not be chosen.
	Wanted func(id string) bool
	// PlansOnly is true if no task will be run or digested.
	PlansOnly bool

	shelf shelf.Shelf
	count int
}

// fewTasks can be planned sooner from memory, where their facts take little room.
const fewTasks = 1000

// Stow returns what stands in for a whole entry, or that itself if s is nil. content is plain data from which remake makes
// the entry's task again, and supports is the task's Supports. Neither function may hold the content.
func Stow[T any](s *Stowage, whole Entry, content T, remake func(T) task.Task, supports func(task.Setting) error) Entry {
	if s == nil {
		return whole
	} else if !s.Wanted(whole.ID) {
		return Entry{ID: whole.ID}
	}
	t := &stowed[T]{remake: remake, supports: supports}
	whole.Task = t
	s.count++
	if !s.PlansOnly {
		t.content = new(shelf.Put(&s.shelf, content))
	} else if s.count <= fewTasks {
		return whole
	}
	whole.Facts, whole.facts = nil, new(shelf.Put(&s.shelf, *whole.Facts))
	return whole
}

// Stowed reports whether the entry's task is read back at each call, so that its steps are better made again than kept.
func (e *Entry) Stowed() bool { return e.facts != nil }

// ReadFacts returns the entry's Facts, wherever they are.
func (e *Entry) ReadFacts() (plan.Task, error) {
	if e.Err != nil {
		return plan.Task{}, e.Err
	} else if e.Stowed() {
		return e.facts.Get()
	}
	return *e.Facts, nil
}

type stowed[T any] struct {
	content  *shelf.Item[T]
	remake   func(T) task.Task
	supports func(task.Setting) error
}

func (t *stowed[T]) whole() (task.Task, error) {
	if t.content == nil {
		return nil, errors.New("the task was loaded only to be planned")
	}
	content, err := t.content.Get()
	if err != nil {
		return nil, err
	}
	return t.remake(content), nil
}

func (t *stowed[T]) Supports(s task.Setting) error { return t.supports(s) }

func (t *stowed[T]) Step(ctx context.Context, s task.Setting) (task.Step, error) {
	whole, err := t.whole()
	if err != nil {
		return nil, err
	}
	return whole.Step(ctx, s)
}

func (t *stowed[T]) Digest() (string, error) {
	whole, err := t.whole()
	if err != nil {
		return "", err
	}
	return whole.Digest()
}
