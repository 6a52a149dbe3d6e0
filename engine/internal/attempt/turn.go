package attempt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/bounded"
	"github.com/galley/galley/engine/internal/pool"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// timedOut is the stop reason of an agent that ran out of time.
const timedOut = "timeout"

// takeTurn lets the agent work on a step, and stores its work. It returns how many processes the harness has left.
func (t *try) takeTurn(ctx context.Context, index int, folder *runfolder.Step) (harnessProcesses int, err error) {
	step := t.task.Steps[index]
	t.record.enter(index, results.PhaseSetup)
	if index == 0 {
		if record, err := t.task.Record(); err != nil {
			return 0, err
		} else if err := t.attempt.files.BeginTurn(record, t.attempt.retries); err != nil {
			return 0, err
		}
	}
	job, err := t.runner.Job(step)
	if err != nil {
		return 0, err
	}
	job.Files, job.Stepped, job.Conversation = folder, t.countTurn(t.record.result.Usage), t.conversation
	job.Spent = t.record.result.Usage
	collect, err := t.prepare(ctx, step, &job, folder)
	if err != nil {
		return 0, err
	} else if visitor, ok := t.runner.Agent.(agents.Visitor); ok && visitor.Visits(step.Name) {
		return 0, t.visit(ctx, visitor, index, job, collect)
	}

	t.record.forgiveOOM()
	t.record.enter(index, results.PhaseAgent)
	if index == 0 {
		t.began = time.Now()
	}
	outcome, err := t.runAgent(ctx, job)
	if outcome.Usage != (results.Usage{}) { // an agent that was cut off may know less than it has told
		job.Stepped(outcome.Usage)
	}
	t.record.noteTurn(outcome.StopReason)
	t.record.result.AgentVersion, t.conversation = fmt.Sprintf("%.100s", t.runner.Secrets.String(outcome.Version)), outcome.Conversation
	if err != nil {
		return 0, err
	}

	took := time.Since(t.record.phaseBegan)
	t.record.enter(index, results.PhaseCollect)
	work := task.Work{Patch: outcome.Patch, Answer: outcome.Answer}
	if collect != nil {
		ctx, cancel := context.WithTimeout(ctx, pool.Slack)
		defer cancel()
		if err := collect(ctx, &work); err != nil {
			return 0, err
		}
	}
	t.record.flag(work.Flags...)
	if t.runner.KeepWork && t.task.inPlaceFrom(index) {
		t.keepSandbox(ctx, folder, outcome.Processes)
	}
	// A turn that was disturbed is thrown away unseen: to keep it only if it passed would raise the score. Asking costs a
	// call to the provider, so a very short turn that stores nothing is asked about only if it does not pass.
	stores := step.Fresh || !lacksSandbox(folder)
	if stores || took > time.Second {
		if fault := t.disturbance(ctx); fault != nil {
			return 0, fault
		}
	}
	return outcome.Processes, t.store(work, job.Brief, folder, stores)
}

// prepare makes the agent's sandboxes ready for a step, and puts the main one in the job. They start with the first.
func (t *try) prepare(ctx context.Context, step Step, job *agents.Job, folder *runfolder.Step) (collect task.Collect, err error) {
	prepare := func(ctx context.Context) (err error) {
		sandboxes := t.sandboxesOf(step)
		job.Sandbox = sandboxes[task.Main]
		collect, err = step.Prepare(ctx, sandboxes, folder)
		return err
	}
	switch {
	case t.task.NoTurnSandbox:
	case t.agents != nil:
		err = t.prepareLater(ctx, step, prepare)
	default:
		err = t.start(ctx, &t.agents, t.task.Plan, func(ctx context.Context) error {
			if err := t.agents.setUp(ctx, t.task.Plan, folder, setupLog); err != nil {
				return err
			}
			if err := prepare(ctx); err != nil {
				return err
			}
			if err := t.runner.Agent.Install(ctx, *job); err != nil {
				return err
			}
			return t.endSetup(ctx, step)
		})
	}
	return collect, err
}

// prepareLater undoes what the last grading changed for the agent, and prepares a step that is not the first.
func (t *try) prepareLater(ctx context.Context, step Step, prepare func(context.Context) error) error {
	if err := t.dropVerifiers(ctx); err != nil {
		return err
	}
	limited, cancel := sandboxio.Within(ctx, step.Plan.Timeouts.Setup)
	defer cancel()
	err := t.agents.switchNetwork(limited, step.Plan.Network)
	if err == nil {
		err = prepare(limited)
	}
	if err != nil && limited.Err() != nil && ctx.Err() == nil { // what the agent left may be the cause, so it earns no new turn
		return plan.Faultf(plan.FaultSetup, "the step was not ready within timeouts.setup_s (%v s): %w", step.Plan.Timeouts.Setup, err)
	}
	return err
}

// countTurn returns the function that is told what a turn has taken so far. before is what earlier steps took.
func (t *try) countTurn(before results.Usage) func(results.Usage) {
	number := t.record.step
	return func(turn results.Usage) {
		all := before
		all.Add(turn)
		if t.record.count(turn, all) {
			_ = t.attempt.files.SaveProgress(all, t.attempt.retries) // the folder remembers an error of the disk
			t.record.send(results.Event{Kind: results.EventStep, Usage: all, Step: number, StepName: t.record.nameOf(number)})
		}
	}
}

// runAgent treats running out of time as an outcome, once all that the agent started is dead.
func (t *try) runAgent(ctx context.Context, job agents.Job) (agents.Outcome, error) {
	turn, err := agents.Work(ctx, t.runner.Agent, job)
	outcome := turn.Outcome
	t.record.noteCalls(turn)
	if ctx.Err() != nil {
		return outcome, ctx.Err()
	}
	_, isFault := errors.AsType[*plan.Fault](err)
	if !turn.TimedOut || isFault && !errors.Is(err, context.DeadlineExceeded) {
		return outcome, err
	}
	if stall := t.agents.stall(t.record.phaseBegan); stall != nil {
		return outcome, stall
	}
	outcome.StopReason = timedOut
	if job.Sandbox == nil {
		return outcome, nil
	}
	ctx, cancel := context.WithTimeout(ctx, pool.CleanupTime)
	defer cancel()
	if err := job.Sandbox.Kill(ctx); err != nil {
		// Its processes would work on through the tests, so nothing can be judged.
		return outcome, plan.AsFault(fmt.Errorf("stopping the agent at its timeout: %w", err), plan.FaultVerifier)
	}
	return outcome, nil
}

// maxKept bounds the files that are kept of one sandbox.
const maxKept = 4 << 30

// keepSandbox stores how the sandbox's files differ from its image's. A failure costs the attempt nothing, as it can
// still be graded where it stands.
func (t *try) keepSandbox(ctx context.Context, folder *runfolder.Step, harnessProcesses int) {
	ctx, cancel := context.WithTimeout(ctx, pool.Slack)
	defer cancel()
	sb := t.agents.sandboxes[task.Main]
	keeper, err := ability[providers.FileKeeper](sb, "keep a sandbox's files")
	running := 0
	if err == nil {
		running, err = sb.Processes(ctx)
	}
	if err == nil {
		err = folder.SaveArchive(sandboxArchive, func(w io.Writer) error {
			return keeper.SaveFiles(ctx, &bounded.Cap{To: w, Left: maxKept})
		})
	}
	if errors.Is(err, bounded.ErrFull) {
		err = fmt.Errorf("they differ from the image's by more than %d GiB", maxKept>>30)
	}
	if err != nil {
		t.record.flag(results.Flag{Kind: "work_not_kept", Message: "the sandbox's files were not stored: " + err.Error()})
		return
	}
	folder.Manifest.Processes = max(0, running-harnessProcesses)
}

// store completes a step's work. If it is only in the sandbox, there is nothing to write.
func (t *try) store(work task.Work, brief task.Brief, folder *runfolder.Step, write bool) error {
	if brief.ByPatch {
		if err := folder.SavePatch(work.Patch); err != nil {
			return err
		}
	}
	switch redacted := folder.Manifest.Redacted; {
	case slices.Contains(redacted, results.PatchFile):
		t.record.flag(results.Flag{Kind: "patch_redacted", Message: "the patch holds the value of a secret, " +
			"so patch.diff and the predictions file, which do not, differ from the agent's patch"})
	case redacted != nil:
		t.record.flag(results.Flag{Kind: "work_redacted", Message: fmt.Sprintf("the work held the value of a secret. "+
			"A judge or a regrade gets %s in its place, in %.300s", plan.Redacted, strings.Join(redacted, ", "))})
	}
	t.record.endPhase()
	folder.Manifest.Turn, folder.Manifest.GradingFlags = t.record.soFar(), t.record.gradingFlags
	folder.SaveAnswer(work.Answer)
	if !write {
		return nil
	}
	folder.Manifest.Brief = digestOf(brief)
	return folder.Seal()
}

func digestOf(brief task.Brief) string { return agents.Digest(fmt.Appendf(nil, "%q", brief.Prompts)) }
