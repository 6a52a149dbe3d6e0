package modal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"time"

	sdk "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/shell"
)

// running is a sandbox as package container drives it.
type running struct {
	provider *provider
	sdk      *sdk.Sandbox
}

func (c *running) ID() string { return c.sdk.SandboxID }

func (c *running) Delete(ctx context.Context) error {
	defer c.sdk.Detach() //nolint:errcheck // it frees the connection, and cannot fail
	return c.provider.Remove(ctx, c.ID())
}

// statusTime bounds the wait for the status of a process whose streams have ended. The SDK would ask for ever.
const statusTime = 2 * time.Minute

func (c *running) Run(ctx context.Context, p shell.Process) (int, error) {
	var process *sdk.ContainerProcess
	err := call(ctx, nil, func() (err error) {
		process, err = c.sdk.Exec(ctx, p.Argv, nil)
		return err
	})
	if err != nil {
		return 0, c.explain(ctx, "running a command", err)
	}
	if err := carry(ctx, process, p); err != nil {
		return 0, c.explain(ctx, "carrying a command's streams", err)
	}
	waiting, cancel := context.WithTimeout(ctx, statusTime)
	defer cancel()
	code, err := process.Wait(waiting, nil)
	if err != nil && waiting.Err() != nil {
		return 0, c.explain(ctx, "reading a command's status", plan.Transientf(plan.FaultProvider, "no answer from modal"))
	} else if err != nil {
		return 0, c.explain(ctx, "reading a command's status", fault(err))
	}
	if code > 125 { // it was killed or never started, perhaps because the sandbox died
		return code, c.dead(ctx)
	}
	return code, nil
}

// carry returns when the process's output has ended.
func carry(ctx context.Context, process *sdk.ContainerProcess, p shell.Process) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if p.Stdin != nil {
		go func() {
			if err := feed(ctx, process.Stdin, p.Stdin); err != nil {
				fail(err)
			}
		}()
	}
	context.AfterFunc(ctx, func() { // reads heed no context
		process.Stdout.Close()
		process.Stderr.Close()
	})
	var streams sync.WaitGroup
	for from, to := range map[io.Reader]io.Writer{process.Stdout: p.Stdout, process.Stderr: p.Stderr} {
		streams.Go(func() {
			if _, err := io.CopyBuffer(to, from, make([]byte, 8<<10)); err != nil {
				fail(fault(err))
			}
		})
	}
	streams.Wait()
	return context.Cause(ctx)
}

// feed gathers input into large writes, as each is a request. It always ends the input, so that no process waits on.
func feed(ctx context.Context, stdin io.WriteCloser, from io.Reader) error {
	var chunk bytes.Buffer
	for ctx.Err() == nil {
		chunk.Reset()
		_, readErr := io.CopyN(&chunk, from, 1<<20)
		if chunk.Len() > 0 {
			if _, err := stdin.Write(chunk.Bytes()); err != nil {
				return errors.Join(undelivered(err), undelivered(stdin.Close()))
			}
		}
		if readErr == io.EOF { //nolint:errorlint // CopyN returns it bare
			break
		} else if readErr != nil {
			return errors.Join(readErr, undelivered(stdin.Close()))
		}
	}
	return undelivered(stdin.Close())
}

// undelivered passes over a refusal of input, since a process need not read it all, but not a failure to send it.
func undelivered(err error) error {
	if err = fault(err); err != nil && plan.AsFault(err, plan.FaultProvider).Transient {
		return err
	}
	return nil
}

// explain prefers the sandbox's death, if that is the cause of a failed call.
func (c *running) explain(ctx context.Context, doing string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if death := c.dead(ctx); death != nil {
		return death
	}
	if ignoreGone(err) == nil { // the machine knows before the control plane does
		return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s is gone: %w", c.ID(), err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

var outOfMemory = regexp.MustCompile(`(?i)\boom|out of memory`)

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
	case outOfMemory.MatchString(result.GetException()):
		return plan.Faultf(plan.FaultOOM, "the sandbox %s was killed: %s", c.ID(), result.GetException())
	}
	return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s stopped: %s", c.ID(),
		cmp.Or(result.GetException(), fmt.Sprint("exit status ", *code)))
}
