package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// judge turns what a try came to into its result, and returns the fault if that is an error.
func (t *try) judge(verdict benchmark.Verdict, err error) *plan.Fault {
	r := &t.result
	r.Retries = t.retries
	t.flag(verdict.Flags)
	var fault *plan.Fault
	if err != nil {
		fault = plan.AsFault(err, kindsOfPhases[t.phase])
	} else if math.IsNaN(verdict.Score) || math.IsInf(verdict.Score, 0) {
		fault = &plan.Fault{Kind: plan.FaultVerifier, Err: fmt.Errorf("the score is %v", verdict.Score)}
	}

	// A kill at the memory limit may be the cause of a 0 or of a broken verifier, and must not pass for either.
	phase := t.phase
	if fault != nil && fault.Kind == plan.FaultOOM {
		t.noteOOM()
	}
	if kill := t.oomKill(); kill != nil {
		if fault == nil && verdict.Score <= 0 && !verdict.Ungraded || fault != nil && explainedByOOM[fault.Kind] {
			fault, phase = &plan.Fault{Kind: plan.FaultOOM, Err: errors.New(kill.Message)}, kill.Phase
		} else {
			t.flag([]benchmark.Flag{{Kind: string(plan.FaultOOM), Message: kill.Message}})
		}
	}

	switch r.Detail = verdict.Detail; {
	case fault != nil:
		r.Status = results.Errored
		r.Error = &results.Error{Kind: fault.Kind, Message: t.secrets.String(fault.Error()), Phase: phase}
	case verdict.Ungraded:
		r.Status, r.Reason = results.Ungraded, verdict.Reason
	case verdict.Score >= 1:
		r.Status, r.Score = results.Passed, &verdict.Score
	default:
		r.Status, r.Score = results.Failed, &verdict.Score
		r.Reason = cmp.Or(verdict.Reason, fmt.Sprintf("scored %v", verdict.Score))
		if r.StopReason == timedOut {
			r.Reason += ", after the agent timed out"
		}
	}
	r.Reason = t.secrets.String(r.Reason)
	return fault
}

// kindsOfPhases are for errors that do not say their kind.
var kindsOfPhases = map[results.Phase]plan.FaultKind{
	results.PhaseSetup: plan.FaultSetup, results.PhaseAgent: plan.FaultHarness,
	results.PhaseCollect: plan.FaultVerifier, results.PhaseVerifier: plan.FaultVerifier,
}

var explainedByOOM = map[plan.FaultKind]bool{
	plan.FaultOOM: true, plan.FaultSetup: true, plan.FaultHarness: true, plan.FaultVerifier: true,
	plan.FaultVerifierTimeout: true, plan.FaultSandboxLost: true, plan.FaultSandboxBroken: true,
}

func (t *try) flag(flags []benchmark.Flag) {
	for _, f := range flags {
		t.result.Flags = append(t.result.Flags, results.Flag{Kind: f.Kind, Message: t.secrets.String(f.Message)})
	}
}
