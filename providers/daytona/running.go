package daytona

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/daytona/internal/api"
	"github.com/galley/galley/providers/internal/container"
	"github.com/galley/galley/providers/internal/remote"
	"github.com/galley/galley/providers/internal/shell"
)

const (
	// longestPoll keeps 1,000 busy sandboxes to 4,000 calls a minute, and each call well within a proxy's patience.
	longestPoll = 15 * time.Second
	// callSeconds is when the toolbox kills a poll that hangs.
	callSeconds = 90
	// inlineInput is the most input that travels with the call that starts its process.
	inlineInput = 48 << 10
)

// running is a sandbox as package container drives it.
type running struct {
	provider *provider
	record   api.Sandbox
	// spent holds the folders of the jobs that are done with.
	spent sync.Map
	// boot tells this life of the sandbox from one after a restart, of which Daytona keeps no record. It is learnt
	// from the first process, which runs alone.
	boot    string
	witness remote.Witness
}

func (c *running) ID() string { return c.record.ID }

func (c *running) Delete(ctx context.Context) error { return c.provider.Remove(ctx, c.ID()) }

// Run takes one call for a process that ends soon and prints little.
func (c *running) Run(ctx context.Context, p shell.Process) (int, error) {
	j := &job{id: rand.Text()}
	defer c.spent.Store(j.dir(), nil)
	if p.Live {
		return c.runLive(ctx, j, p)
	}
	input, err := c.sendInput(ctx, j, p.Stdin)
	if err != nil {
		return 0, err
	}
	wait := time.Second
	r, err := c.begin(ctx, j, input, p, wait)
	for err == nil && !r.finished() {
		wait = min(2*wait, longestPoll)
		r, err = c.poll(ctx, j, "", p, wait)
	}
	return r.status, err
}

// begin starts a job, and polls it in the same call.
func (c *running) begin(ctx context.Context, j *job, input string, p shell.Process, wait time.Duration) (report, error) {
	var spent []string
	for dir := range c.spent.Range {
		spent = append(spent, dir.(string))
	}
	r, err := c.poll(ctx, j, j.startLine(input, p.Argv, spent), p, wait)
	if err == nil {
		for _, dir := range spent {
			c.spent.Delete(dir)
		}
	}
	return r, err
}

// poll runs the line first, then waits for a job's output and passes it on.
func (c *running) poll(ctx context.Context, j *job, first string, p shell.Process, wait time.Duration) (r report, err error) {
	err = c.execute(ctx, wait, p.Dir, j.command(c.boot, first+j.pollLine(wait)), func(output string) (ok bool) {
		r, ok = parseReport(output)
		return ok
	})
	if err == nil {
		err = errors.Join(j.out.deliver(r.out, p.Stdout), j.err.deliver(r.err, p.Stderr))
	}
	if err != nil {
		return report{}, err
	}
	return r, nil
}

// execute runs a command of job.sh's, whose output must be one that understood accepts.
func (c *running) execute(ctx context.Context, takes time.Duration, dir, command string, understood func(string) bool) error {
	wasSound := c.boot != ""
	wait := c.witness.Expect(takes)
	defer wait.End()
	return c.call(ctx, func() error {
		reply, err := c.provider.api.Execute(ctx, c.record, api.Execute{
			Command: command, Dir: dir, Env: map[string]string{container.Carrier: "1"}, Seconds: callSeconds,
		})
		if err != nil && ctx.Err() == nil {
			return wait.Tried(err)
		} else if err != nil {
			return err
		}
		if boot := parseBoot(reply.Output); c.boot == "" && boot != "" {
			c.boot = boot
		} else if boot != "" && boot != c.boot {
			return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s was restarted", c.ID())
		}
		if understood(reply.Output) {
			return nil
		}
		return whyNoReport(reply, wasSound)
	})
}

// whyNoReport blames the sandbox if it has carried output before: a command has removed our tools, or filled its disk.
func whyNoReport(reply api.Executed, wasSound bool) error {
	err := fmt.Errorf("the sandbox cannot carry a command's output (exit status %d): %.300s",
		reply.ExitCode, strings.TrimSpace(reply.Output))
	killed := reply.ExitCode < 0 || reply.ExitCode > 128
	switch {
	case killed && !remote.Says(reply.Output, `^(fork/)?exec.*(no such file|not found|permission denied)`):
		return &plan.Fault{Kind: plan.FaultProvider, Err: shell.Doubtful(err), Transient: true}
	case wasSound:
		return &plan.Fault{Kind: plan.FaultSandboxBroken, Err: err}
	}
	return &plan.Fault{Kind: plan.FaultProvider, Err: err}
}

// sendInput returns galley_start's INPUT. Long input waits in a file of ours, so that it can be sent again.
func (c *running) sendInput(ctx context.Context, j *job, stdin io.Reader) (string, error) {
	if stdin == nil {
		return "", nil
	}
	input := shell.EndingWith(ctx, stdin)
	defer input.Close()
	head, err := io.ReadAll(io.LimitReader(input, inlineInput))
	if err != nil || len(head) < inlineInput {
		return base64.StdEncoding.EncodeToString(head), err
	}
	file, err := os.CreateTemp("", "galley-input-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	os.Remove(file.Name()) // it may hold secrets, and must not outlive us
	size, err := io.Copy(file, io.MultiReader(bytes.NewReader(head), input))
	if err != nil {
		return "", err
	}
	return "-", c.call(ctx, func() error {
		return c.provider.api.Upload(ctx, c.record, j.dir()+"/in", io.NewSectionReader(file, 0, size))
	})
}

// call repeats a request until it works or the sandbox is known to be dead.
func (c *running) call(ctx context.Context, request func() error) error {
	return remote.Retry(ctx, tries, nil, func() error {
		err := request()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if remote.IsBusy(err) || plan.AsFault(err, "").Kind == plan.FaultSandboxLost {
			return err
		}
		switch found, unknown := c.provider.api.Get(ctx, c.ID()); {
		case unknown != nil:
			return unknown
		case found.State == api.Started:
			return err
		case found.Gone():
			return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s was deleted, or expired", c.ID())
		default:
			return plan.Transientf(plan.FaultSandboxLost, "the sandbox %s is no longer running: %s", c.ID(),
				cmp.Or(found.ErrorReason, "it is "+found.State))
		}
	})
}
