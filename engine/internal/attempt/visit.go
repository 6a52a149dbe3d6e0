package attempt

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/pool"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/providers"
)

// What only a person in a sandbox needs.

// visitTime is how much longer a remote sandbox lasts for them.
const visitTime = 8 * time.Hour

// visit hands them a step that has been prepared.
func (t *try) visit(ctx context.Context, visitor agents.Visitor, index int, job agents.Job, collect task.Collect) error {
	step, folder := t.task.Steps[index], t.folders[index]
	t.agents.visited, t.echo = true, visitor.Echo()
	if index == 0 {
		t.began = time.Now()
	}
	job.Files = judged{Step: folder, try: t}
	v := agents.Visit{Job: job}
	v.Terminal, _ = t.agents.sandboxes[task.Main].(providers.TerminalOpener)
	v.Grade = func(grading context.Context, answer string) (task.Verdict, error) {
		verdict, err := t.rehearse(grading, index, folder, collect, answer)
		// Even if they have stopped the tests, the sandbox is to be the agent's again.
		t.verifiers.release(ctx, t.runner.Pool.Remove)
		t.verifiers = nil
		err = errors.Join(err, t.agents.switchNetwork(ctx, step.Plan.Network))
		return verdict, t.redacted(&verdict, err)
	}
	visitor.Visit(ctx, v)
	return context.Canceled
}

func (t *try) rehearse(ctx context.Context, index int, folder *runfolder.Step, collect task.Collect, answer string) (task.Verdict, error) {
	work := task.Work{Answer: answer}
	if collect != nil {
		ctx, cancel := context.WithTimeout(ctx, pool.Slack)
		defer cancel()
		if err := collect(ctx, &work); err != nil {
			return task.Verdict{}, err
		}
	}
	brief, err := t.task.Steps[index].Brief()
	if err != nil {
		return task.Verdict{}, err
	} else if err := t.store(work, brief, folder, false); err != nil {
		return task.Verdict{}, err
	}
	verdict, err := t.grade(ctx, index, folder, math.MaxInt) // every process is the person's own
	verdict.Flags = append(work.Flags, verdict.Flags...)
	return verdict, err
}

// redacted takes the secrets out of what a sandbox may have worded.
func (t *try) redacted(verdict *task.Verdict, err error) error {
	secrets := t.runner.Secrets
	verdict.Reason = secrets.String(verdict.Reason)
	for i, flag := range verdict.Flags {
		verdict.Flags[i].Message = secrets.String(flag.Message)
	}
	if err != nil {
		return errors.New(secrets.String(err.Error()))
	}
	return nil
}

// Kill spares a person's shell, which collecting the work would otherwise end.
func (w watched) Kill(ctx context.Context) error {
	if w.group.visited {
		return nil
	}
	return w.Sandbox.Kill(ctx)
}

// Log shows a person what the solution and the tests print.
func (j judged) Log(name string) io.WriteCloser {
	log := j.Step.Log(name)
	if j.try.echo == nil || name != "agent.log" && name != "verifier.log" {
		return log
	}
	return echoed{log, j.try.runner.Secrets.Writer(j.try.echo, redact.Output)}
}

type echoed struct{ log, echo io.WriteCloser }

func (e echoed) Write(p []byte) (int, error) {
	_, _ = e.echo.Write(p) // a terminal that has gone ends the visit in another way
	return e.log.Write(p)
}

func (e echoed) Close() error {
	_ = e.echo.Close() // likewise
	return e.log.Close()
}
