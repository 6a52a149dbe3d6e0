package modal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/remote"
	"github.com/galley/galley/providers/internal/settings"
	"github.com/galley/galley/providers/internal/shell"
)

// running is a sandbox as package container drives it.
type running struct {
	provider *provider
	sdk      *sdk.Sandbox
	witness  remote.Witness
	// closing is set once the sandbox is about to be deleted.
	closing atomic.Bool
}

func (c *running) ID() string { return c.sdk.SandboxID }

func (c *running) Delete(ctx context.Context) error {
	defer c.sdk.Detach() //nolint:errcheck // it frees the connection, and cannot fail
	return c.provider.Remove(ctx, c.ID())
}

// answerTime bounds the wait for a process to start, and for its status once its streams end. The SDK would wait for ever.
const answerTime = 2 * time.Minute

var errNoAnswer = status.Error(codes.DeadlineExceeded, "the sandbox's machine was silent")

// call is for a request to the sandbox's machine, which may rightly take as long as takes.
func (c *running) call(ctx context.Context, takes time.Duration, request func() error) error {
	wait := c.witness.Expect(takes)
	defer wait.End()
	return remote.Retry(ctx, 1, nil, func() error { return wait.Tried(fault(request())) })
}

func (c *running) Run(ctx context.Context, p shell.Process) (int, error) {
	params := &sdk.SandboxExecParams{Workdir: p.Dir}
	if p.Stderr == io.Discard { // to read a stream is a call
		params.Stderr = sdk.Ignore
	}
	var process *sdk.ContainerProcess
	err := c.call(ctx, 0, func() (err error) {
		limited, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		if process, err = c.sdk.Exec(limited, p.Argv, params); err != nil && limited.Err() != nil {
			return errNoAnswer
		}
		return err
	})
	if err != nil {
		return 0, c.explain(ctx, "running a command", err)
	}
	if err := c.carry(ctx, process, p); err != nil {
		return 0, c.explain(ctx, "carrying a command's streams", err)
	}
	waiting, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	code, err := process.Wait(waiting, nil)
	if err != nil && waiting.Err() != nil {
		return 0, c.explain(ctx, "reading a command's status", fault(errNoAnswer))
	} else if err != nil {
		return 0, c.explain(ctx, "reading a command's status", fault(err))
	}
	if code > 125 { // it was killed or never started, perhaps because the sandbox died
		return code, c.dead(ctx)
	}
	return code, nil
}

// carry returns when the process's output has ended.
func (c *running) carry(ctx context.Context, process *sdk.ContainerProcess, p shell.Process) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if p.Stdin != nil {
		go func() {
			if err := c.feed(ctx, process.Stdin, p.Stdin); err != nil {
				fail(err)
			}
		}()
	}
	context.AfterFunc(ctx, func() { // reads heed no context
		process.Stdout.Close()
		process.Stderr.Close()
	})
	relay := func(to io.Writer, from io.Reader) {
		if _, err := io.CopyBuffer(to, from, make([]byte, 4<<10)); err != nil { // the SDK has a buffer of its own
			fail(fault(err))
		}
	}
	var stderr sync.WaitGroup
	stderr.Go(func() { relay(p.Stderr, process.Stderr) })
	relay(p.Stdout, process.Stdout)
	stderr.Wait()
	return context.Cause(ctx)
}

// feed sends all the input that is at hand in each write, as each is a request.
func (c *running) feed(ctx context.Context, stdin io.WriteCloser, from io.Reader) error {
	input := remote.Gather(ctx, from)
	var readErr, err error
	for readErr == nil && err == nil {
		if readErr = input.Wait(ctx); readErr == nil {
			chunk := input.Take(1 << 20)
			// A process may be slow to read, so only a write that Modal refuses or puts off is a stall.
			err = c.call(ctx, settings.ModalMaxLifetime, func() error { _, err := stdin.Write(chunk); return err })
			err = cmp.Or(err, ctx.Err())
		}
	}
	if !c.closing.Load() { // the input is ended whatever else happened, so that no process waits on
		err = cmp.Or(err, call(ctx, nil, stdin.Close))
	}
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		return readErr
	}
	if err != nil && plan.AsFault(err, plan.FaultProvider).Transient {
		return err
	}
	return nil // a refusal is no fault, since a process need not read all of its input
}

// explain prefers the sandbox's death, if that is the cause of a failed call.
func (c *running) explain(ctx context.Context, doing string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if death := c.dead(ctx); death != nil {
		return death
	}
	// The machine knows before the control plane does.
	if ignoreGone(err) == nil || remote.Says(err.Error(), `sandbox (is shutting|has already shut) down`) {
		return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s is gone: %w", c.ID(), err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// dead returns a fault if the sandbox is known to have ended.
func (c *running) dead(ctx context.Context) error {
	var result *pb.GenericResult
	code, err := c.sdk.Poll(context.WithValue(ctx, resultKey{}, &result), nil)
	switch how := result.GetStatus(); {
	case how == pb.GenericResult_GENERIC_STATUS_TERMINATED, errors.As(err, &sdk.ClientClosedError{}):
		return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s was terminated", c.ID())
	case code == nil:
		return nil
	case how == pb.GenericResult_GENERIC_STATUS_TIMEOUT:
		return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s reached the end of its lifetime", c.ID())
	case how == pb.GenericResult_GENERIC_STATUS_MEMORY_MANAGER_EVICTION:
		return plan.Transientf(plan.FaultEvicted, "modal took the sandbox %s back, as its machine was short of memory", c.ID())
	case remote.Says(result.GetException(), `\boom|out of memory`):
		return plan.Faultf(plan.FaultOOM, "the sandbox %s was killed: %s", c.ID(), result.GetException())
	}
	return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s stopped: %s", c.ID(),
		cmp.Or(result.GetException(), fmt.Sprint("exit status ", *code)))
}
