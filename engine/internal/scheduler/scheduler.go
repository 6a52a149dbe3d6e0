// Package scheduler runs the attempts of the runs that have passed preflight: which comes next, how many at once, and
// when to stop. It makes the run folders, or takes them over. An experiment has one scheduler, and so has a run alone.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/engine/internal/events"
	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/planner"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// Scheduler is used in this order: Add for each run, Open, Run, Close. The runs must have the same concurrency and caps.
type Scheduler struct {
	runs     []*run
	links    map[string]*link
	gateways *gateway.Shared
	todo     []job
}

// job is an attempt, and its place in the queue.
type job struct {
	*attempt.Attempt
	run *run
	lot *lot
	// pass is 1 for an attempt that ended in an error before, and place is its task's among the run's.
	pass, place int
}

// New returns a scheduler with no run. whole is what the user knows its runs as: "run" or "experiment".
func New(whole string) *Scheduler {
	return &Scheduler{links: map[string]*link{}, gateways: gateway.NewShared(whole)}
}

// Checked is a run that has passed preflight.
type Checked struct {
	Ready   *planner.Ready
	Secrets *redact.Secrets
	Events  *events.Stream
}

// Add takes on a run if it passes preflight, which must use the drivers that it is given. After an error, more runs may be
// added to learn their faults, but none can be opened.
func (s *Scheduler) Add(drivers []providers.Driver, preflight func([]providers.Driver) (Checked, error)) error {
	var key string
	checked, err := preflight(s.lend(drivers, func(lent string) { key = lent }))
	if err != nil {
		delete(s.links, key) // a preflight that fails closes its provider
		return err
	}
	ready := checked.Ready
	r := &run{Checked: checked, link: cmp.Or(s.links[key], &link{provider: ready.Provider})}
	ready.Provider = nil // it is for the scheduler to close
	ready.Gateway.Join(s.gateways)
	s.runs = append(s.runs, r)
	return nil
}

// Concurrency is how many attempts run at once.
func (s *Scheduler) Concurrency() int { return s.runs[0].Ready.Options.Concurrency }

// Open makes the run folders ready, and finds what there is to run. others are the folders of an experiment's runs that
// are left alone, whose spending counts too. If it fails no sandbox has started, and no new folder is left.
func (s *Scheduler) Open(ctx context.Context, others []string) error {
	if err := s.countOthers(others); err != nil {
		return err
	}
	s.pace()
	started := make([]results.Event, len(s.runs))
	for i, r := range s.runs {
		jobs, summary, err := r.open(ctx)
		if err != nil {
			return errors.Join(err, s.removeNew())
		}
		s.todo = append(s.todo, jobs...)
		started[i] = results.Event{
			Kind: results.EventStarted, RunID: summary.RunID, Summary: summary, ToRun: len(jobs), Spent: r.Ready.Gateway.Spent(),
		}
	}
	// Every task has its first attempt before any has its second, so that what is cut short has covered the most tasks;
	// those that ended in an error before go last, for the same reason. Every run has a task before any has the next, so
	// that they can be compared at any time. The queue departs from this order only to save room on a disk.
	slices.SortStableFunc(s.todo, func(a, b job) int { return cmp.Or(a.pass-b.pass, a.Number-b.Number, a.place-b.place) })
	for i, r := range s.runs {
		r.Events.Send(started[i])
	}
	return nil
}

func (s *Scheduler) countOthers(dirs []string) error {
	if o := s.runs[0].Ready.Options; o.MaxCost == 0 && o.MaxTokens == 0 {
		return nil
	}
	for _, dir := range dirs {
		if _, err := os.Lstat(dir); err != nil {
			continue
		}
		summary, err := results.Summarize(dir)
		if err != nil {
			return fmt.Errorf("counting what the experiment has spent: %w", err)
		}
		s.gateways.Spend(summary.Usage)
		s.gateways.Spend(summary.JudgeUsage)
	}
	return nil
}

func (s *Scheduler) removeNew() (err error) {
	for _, r := range s.runs {
		if r.folder != nil && r.Ready.Options.Reuse == "" {
			err = errors.Join(err, os.RemoveAll(r.folder.Dir))
		}
	}
	return err
}

// Outcome is how a run ended. If that was early, it has the cause together with the summary so far.
type Outcome struct {
	Summary *results.Summary
	Err     error
}

// Run runs the attempts, removes their sandboxes and stores the summaries. A run that ends early leaves the others going.
func (s *Scheduler) Run(ctx context.Context) []Outcome {
	s.runAll(ctx)
	s.sweep(ctx)
	outcomes := make([]Outcome, len(s.runs))
	for i, r := range s.runs {
		outcomes[i].Summary, outcomes[i].Err = r.finish(ctx)
	}
	return outcomes
}

func (s *Scheduler) runAll(ctx context.Context) {
	width := s.Concurrency()
	running, stop := context.WithCancel(ctx)
	q := newQueue(running, s.todo, width)
	defer q.ahead.wait()
	defer stop()
	for _, r := range s.runs {
		r.begin(running, width, len(s.runs) > 1)
	}
	var attempts sync.WaitGroup
	for j, ok := q.next(running); ok; j, ok = q.next(running) {
		attempts.Go(func() {
			defer q.done(j)
			j.run.attempt(j.Attempt)
		})
	}
	attempts.Wait()
}

// Close frees all that the runs hold, and unlocks their folders.
func (s *Scheduler) Close() {
	for _, r := range s.runs {
		if err := r.Ready.Close(); err != nil {
			r.Events.Warn(err.Error())
		}
	}
	for _, l := range s.links {
		if l.err != nil {
			continue
		} else if err := l.provider.Close(); err != nil && len(s.runs) > 0 {
			s.runs[0].Events.Warn(err.Error())
		}
	}
	for _, r := range s.runs {
		if r.folder != nil {
			r.folder.Close()
		}
	}
}
