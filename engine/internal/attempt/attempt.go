// Package attempt carries out one attempt at a task, and decides what it came to:
//
//	for each step: prepare -> the agent's turn -> stored work -> grade
//
// An attempt takes one try or, after faults that may pass, several. Which attempt runs when is for package scheduler.
package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/events"
	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/pool"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// Runner is what all the attempts of a run are given.
type Runner struct {
	// Agent is nil if the run only grades.
	Agent agents.Agent
	// Job returns what the agent is told of a step, less its sandbox and its files.
	Job     func(Step) (agents.Job, error)
	Pool    *pool.Pool
	Gateway *gateway.Gateway
	Images  *results.ImageSet
	Secrets *redact.Secrets
	Events  *events.Stream
	// MaxRetries is how many further tries an attempt may have.
	MaxRetries int
	// KeepWork stores the files of a sandbox in which a step is graded.
	KeepWork bool
}

// Attempt is one of a task's K attempts.
type Attempt struct {
	Task   *Task
	Number int
	Next   Next
	// TurnImages are those in which the stored work was made, if that is graded next.
	TurnImages []results.Image
	// Lost is set if the next turn would only make up for stored work that has been damaged.
	Lost error

	files *runfolder.Attempt
	// stored are the folders of its steps, once they hold all of the work.
	stored  []*runfolder.Step
	retries []results.Error
	// kept are the sandboxes of all its tries that the user asked to keep.
	kept []string
}

// New returns an attempt as its folder has left it. earlier is its result, which may be pending.
func New(t *Task, files *runfolder.Attempt, earlier results.Attempt) *Attempt {
	a := &Attempt{Task: t, Number: earlier.Number, files: files, retries: earlier.Retries, kept: earlier.KeptSandboxes}
	files.JudgeUsage = earlier.JudgeUsage
	if earlier.Status != results.Pending && earlier.Status != results.Errored {
		return a
	}
	var workErr error
	if _, err := os.Stat(files.Dir); err == nil { // which spares a new run the rest
		a.stored, workErr = t.StoredWork(files)
		a.stored = unlessProcessesWereLost(a.stored)
	}
	switch {
	case earlier.Error != nil:
		a.Next = nextAfter(*earlier.Error, a.stored)
		a.noteRetry(*earlier.Error, earlier.Usage)
	case a.stored != nil:
		a.Next = Grading
	default:
		a.Next = Turn
		if earlier.Usage != (results.Usage{}) || files.TurnBegan() {
			a.noteRetry(results.Error{Kind: plan.FaultInterrupted, Message: "galley was stopped"}, earlier.Usage)
		}
	}
	if a.Next == Grading {
		a.TurnImages = a.stored[len(a.stored)-1].Manifest.Turn.Images
	} else if a.Next == Turn && errors.Is(workErr, runfolder.ErrDamaged) {
		a.Lost = workErr
	}
	a.stored = nil // Run reads it again, so that a long queue holds no manifests
	return a
}

// unlessProcessesWereLost returns nil if the agent left processes running, which stored files cannot stand in for. A regrade, which is for
// the user to ask for, makes do with them.
func unlessProcessesWereLost(stored []*runfolder.Step) []*runfolder.Step {
	if slices.ContainsFunc(stored, func(s *runfolder.Step) bool { return s.Manifest.Processes > 0 && s.Manifest.Turn.Previous == nil }) {
		return nil
	}
	return stored
}

// noteRetry keeps a failed try's error, and what its turn cost if that turn is to be thrown away.
func (a *Attempt) noteRetry(e results.Error, turn results.Usage) {
	if a.stored == nil {
		e.Usage = turn
	}
	a.retries = append(slices.Clip(a.retries), e)
}

// Run stores the attempt's result, and returns its fault if that result is an error. If ctx ends first it stores none,
// nor if the run's cap cuts the attempt short: the fault then wraps [gateway.ErrCap]. err is set only to end the whole run.
func (r *Runner) Run(ctx context.Context, a *Attempt) (_ *plan.Fault, err error) {
	send := func(e results.Event) {
		e.Task, e.Attempt = a.Task.ID, a.Number
		if e.Kind == results.EventStep || e.Kind == results.EventFinished {
			e.Spent = r.Gateway.Spent()
		}
		r.Events.Send(e)
	}
	// Before the first try, so that the wait for a GPU counts against no timeout.
	defer r.Pool.Admit(ctx, a.Task.room(noting(send)))()
	if a.Next == Grading {
		if a.stored, err = a.Task.StoredWork(a.files); err != nil {
			return nil, fmt.Errorf("the run ended early, as the work of %s changed under it: %w", a.Task.ID, err)
		}
	}
	defer func() { closeAll(a.stored) }()
	if !r.Pool.Keeps() {
		a.kept = nil
	}
	pause := backoff.ExponentialBackOff{
		InitialInterval: time.Second, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: time.Minute,
	}
	for retriesLeft := r.MaxRetries; ctx.Err() == nil; retriesLeft-- {
		t := newTry(r, a, send)
		fault := t.run(ctx)
		result := t.record.result
		wasGone, err := r.checkRun(ctx, a, fault)
		if wasGone && (a.stored != nil || result.Error.Phase == results.PhaseSetup) {
			retriesLeft++ // no turn was spent
		}
		again := fault != nil && fault.Transient && retriesLeft > 0 && nextAfter(*result.Error, a.stored) != Nothing &&
			r.Gateway.Halted() == nil
		capped := fault != nil && errors.Is(fault, gateway.ErrCap)
		// An outcome reached as the run ends may be that end's doing, so the attempt stays pending.
		if err != nil || ctx.Err() != nil || capped {
			if again = false; !capped {
				fault = nil
			}
			_ = a.files.SaveProgress(result.Usage, a.retries) // the run is ending, for a cause of its own
		} else if !again {
			err = a.finish(result, send)
		}
		t.close(ctx) // after the result is safe
		if !again {
			return fault, err
		}

		a.noteRetry(*result.Error, result.Usage)
		wait := max(pause.NextBackOff(), fault.RetryAfter)
		send(results.Event{
			Kind: results.EventRetry, Error: result.Error,
			Message: fmt.Sprintf("%s: %v; trying again in %s", fault.Kind, fault, wait.Round(time.Second)),
		})
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return nil, nil
}

func noting(send func(results.Event)) func(string) {
	return func(text string) { send(results.Event{Kind: results.EventNote, Message: text}) }
}

func closeAll(folders []*runfolder.Step) {
	for _, folder := range folders {
		folder.Close()
	}
}

// ImageAdvice ends the message about a name that has come to stand for another image.
const ImageAdvice = "give that name to the first image again, or start a new run"

// checkRun returns an error if the run cannot go on after a try. If the provider is gone, it first waits for it.
func (r *Runner) checkRun(ctx context.Context, a *Attempt, fault *plan.Fault) (providerWasGone bool, err error) {
	if err := cmp.Or(a.files.Broken(), r.Events.Err()); err != nil || fault == nil {
		return false, err
	}
	if changed, ok := errors.AsType[*results.ImageChanged](fault); ok {
		return false, fmt.Errorf("the run ended early, as %w; %s", changed, ImageAdvice)
	}
	if !fault.Transient || rules[fault.Kind].skipProviderCheck {
		return false, nil
	}
	return r.Pool.AwaitProvider(ctx)
}

func (a *Attempt) finish(result results.Attempt, send func(results.Event)) error {
	result.Retries, result.KeptSandboxes = a.retries, a.kept
	if err := a.files.SaveResult(&result); err != nil {
		return err
	}
	result.Dir, result.Detail = a.files.Dir, nil
	send(results.Event{Kind: results.EventFinished, Result: &result})
	if e := result.Error; e != nil && rules[e.Kind].endsRun {
		return fmt.Errorf("the run ended early, as every attempt would fail alike: %s", e.Message)
	}
	return nil
}
