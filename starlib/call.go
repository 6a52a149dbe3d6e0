package starlib

import (
	"fmt"

	"go.starlark.net/starlark"
)

// A call is one bounded run of Starlark code: a file's top level, a recipe on a task, or a test.
type call struct {
	thread starlark.Thread
	loader *Loader
	// recipe and input are nil unless a recipe is running.
	recipe     *Recipe
	input      *Input
	outOfSteps bool
}

const callKey = "call"

func (l *Loader) newCall(r *Recipe) *call {
	c := &call{loader: l, recipe: r}
	c.thread.SetLocal(callKey, c)
	c.thread.SetMaxExecutionSteps(l.Steps)
	c.thread.OnMaxSteps = func(t *starlark.Thread) {
		c.outOfSteps = true
		t.Cancel("too many steps")
	}
	c.thread.Print = func(t *starlark.Thread, text string) {
		if l.Print != nil {
			at := t.CallFrame(1).Pos
			l.Print(fmt.Sprintf("%s:%d: %s", at.Filename(), at.Line, clip(text)))
		}
	}
	return c
}

func callOf(t *starlark.Thread) *call { return t.Local(callKey).(*call) }
