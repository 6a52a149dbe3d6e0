package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// attempt is one of a task's K attempts, which takes one try or, after faults that may pass, several.
type attempt struct {
	*runner
	task    *readyTask
	number  int
	files   *runfolder.Attempt
	retries []results.Error
}

// run stores the attempt's result, unless ctx ends first. It returns an error only to end the whole run.
func (a *attempt) run(ctx context.Context) error {
	pause := backoff.ExponentialBackOff{
		InitialInterval: time.Second, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: time.Minute,
	}
	for retried := 0; ctx.Err() == nil; retried++ {
		t := &try{attempt: a}
		fault := t.judge(t.run(ctx))
		again := fault != nil && fault.Transient && retried < a.MaxRetries && a.mayTryAgain(*t.result.Error)
		// An outcome reached as the run ends may be that end's doing, so the attempt stays pending.
		err := a.files.Broken()
		if err == nil && !again && ctx.Err() == nil {
			err = t.finish()
		}
		t.release(ctx, a.sandboxes.discard) // after the result is safe
		if err != nil || !again {
			return err
		}

		a.noteRetry(t.result)
		wait := max(pause.NextBackOff(), fault.RetryAfter)
		a.send(Event{Kind: EventRetry, Message: fmt.Sprintf("%s: %v; trying again in %s", fault.Kind, fault, wait.Round(time.Second))})
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return nil
}

// noteRetry keeps a failed try's error, and what its turn cost if that turn is to be thrown away.
func (a *attempt) noteRetry(failed results.Attempt) {
	e := *failed.Error
	if !a.files.HasPatch() {
		e.Usage = failed.Usage
	}
	a.retries = append(a.retries, e)
}

func (t *try) finish() error {
	if err := t.files.SaveResult(&t.result); err != nil {
		return err
	}
	result := t.result
	result.Dir, result.Detail = t.files.Path(""), nil
	t.send(Event{Kind: EventFinished, Result: &result})
	if e := result.Error; e != nil && e.Kind == plan.FaultModelAuth {
		return fmt.Errorf("the run ended early, as every attempt would fail alike: %s", e.Message)
	}
	return nil
}

func (a *attempt) send(e Event) {
	e.Task, e.Attempt = a.task.ID, a.number
	a.events.send(e)
}
