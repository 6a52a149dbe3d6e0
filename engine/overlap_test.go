package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/testenv"
)

type closing struct {
	providers.Sandbox
	before func()
}

func (c closing) Close(ctx context.Context) error {
	c.before()
	return c.Sandbox.Close(ctx)
}

func TestOnDockerASandboxIsRemovedWhileTheNextStarts(t *testing.T) {
	t.Parallel()
	opts := onDocker(t, tasks{"a": {}, "b": {}})
	opts.Concurrency = 1
	secondStarted := make(chan struct{})
	watched := aroundStart(opts, func(ctx context.Context, p providers.Provider, spec providers.Spec) (providers.Sandbox, error) {
		sb, err := p.Start(ctx, spec)
		if spec.Plan.Task == "b" {
			close(secondStarted)
		}
		return closing{sb, func() { <-secondStarted }}, err
	})
	assert.Equal(t, 2, mustRun(t, watched).Passed)
}

func TestTheVerifiersSandboxStartsAfterTheAgentsIsGone(t *testing.T) {
	t.Parallel()
	opts := onDocker(t, tasks{"a": {Settings: "[verifier]\nenvironment_mode = 'separate'"}})
	var starts atomic.Int32
	mustRun(t, aroundStart(opts, func(ctx context.Context, p providers.Provider, spec providers.Spec) (providers.Sandbox, error) {
		starts.Add(1)
		listed, err := p.List(ctx)
		if err != nil {
			t.Error(err)
			return nil, err
		}
		assert.False(t, slices.ContainsFunc(listed, func(l providers.Listed) bool {
			return l.Labels[providers.LabelOwner] == spec.Labels[providers.LabelOwner]
		}))
		return p.Start(ctx, spec)
	}))
	assert.EqualValues(t, 2, starts.Load())
}

// prefetching starts no sandbox until it has been told of the task that comes two later.
type prefetching struct {
	providers.Provider
	told map[string]chan struct{}
	mu   sync.Mutex
	log  []string
}

func (p *prefetching) Prefetch(_ context.Context, spec providers.Spec) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, spec.Plan.Task)
	close(p.told[spec.Plan.Task])
}

func (p *prefetching) Start(ctx context.Context, spec providers.Spec) (providers.Sandbox, error) {
	if later, ok := p.told[string(spec.Plan.Task[0]+2)]; ok {
		<-later
	}
	return p.Provider.Start(ctx, spec)
}

func TestImagesAreFetchedOneRoundAhead(t *testing.T) {
	t.Parallel()
	all, watcher := tasks{}, &prefetching{told: map[string]chan struct{}{}}
	for i := range 5 {
		all[fmt.Sprint(i)], watcher.told[fmt.Sprint(i)] = testenv.Task{}, make(chan struct{})
	}
	opts := onHost(t, all)
	driver := opts.Drivers[0]
	opts.Concurrency = 2
	opts.Drivers = []providers.Driver{{ID: driver.ID, Open: func(ctx context.Context, params plan.Params) (_ providers.Provider, err error) {
		watcher.Provider, err = driver.Open(ctx, params)
		return watcher, err
	}}}
	assert.Equal(t, 5, mustRun(t, opts).Passed)
	assert.Equal(t, []string{"2", "3", "4"}, watcher.log)
}

func TestNoImageIsFetchedForATaskWithNoPrediction(t *testing.T) {
	t.Parallel()
	const last = "sympy__sympy-15599"
	opts, write := withPredictions(t, otherTask, flask, last)
	write(map[string]string{otherTask: "patch", last: "patch"})
	opts.Concurrency = 1
	fetched := make(chan string, 4)
	var first string
	opts = aroundStart(opts, func(_ context.Context, _ providers.Provider, spec providers.Spec) (providers.Sandbox, error) {
		if spec.Plan.Task == last {
			first = <-fetched
		}
		return nil, errors.New("the service is down")
	})
	driver := opts.Drivers[0]
	opts.Drivers[0].Open = func(ctx context.Context, params plan.Params) (providers.Provider, error) {
		provider, err := driver.Open(ctx, params)
		return telling{provider, fetched}, err
	}
	assert.Equal(t, 1, mustRun(t, opts).Failed)
	assert.Equal(t, last, first)
}

// telling passes on the task of each image that it is to prefetch.
type telling struct {
	providers.Provider
	tasks chan<- string
}

func (p telling) Prefetch(_ context.Context, spec providers.Spec) { p.tasks <- spec.Plan.Task }
