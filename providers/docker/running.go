package docker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/shell"
)

// running is a container as package container drives it.
type running struct {
	provider *provider
	id       string
}

func (c *running) ID() string { return c.id }

func (c *running) Delete(ctx context.Context) error { return c.provider.Remove(ctx, c.id) }

func (c *running) Run(ctx context.Context, p shell.Process) (int, error) {
	d := c.provider.daemon
	created, err := d.ContainerExecCreate(ctx, c.id, api.ExecOptions{
		Cmd: p.Argv, User: p.User, AttachStdin: p.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, c.explain(ctx, "running a command", err)
	}
	conn, err := d.ContainerExecAttach(ctx, created.ID, api.ExecAttachOptions{})
	if err != nil {
		return 0, c.explain(ctx, "running a command", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	defer context.AfterFunc(c.provider.open, conn.Close)()
	if p.Stdin != nil {
		go func() {
			_, _ = io.Copy(conn.Conn, p.Stdin) // a process need not read all of its input
			_ = conn.CloseWrite()
		}()
	}
	if _, err := stdcopy.StdCopy(p.Stdout, p.Stderr, conn.Reader); err != nil {
		return 0, c.explain(ctx, "reading a command's output", err)
	}
	return c.exitCode(ctx, created.ID)
}

// exitCode waits out the moment between the end of a process's streams and the engine's note of its status.
func (c *running) exitCode(ctx context.Context, execID string) (int, error) {
	for wait := time.Millisecond; wait < 10*time.Second; wait *= 2 {
		exec, err := c.provider.daemon.ContainerExecInspect(ctx, execID)
		if err != nil {
			return 0, c.explain(ctx, "reading a command's status", err)
		}
		if !exec.Running {
			if exec.ExitCode > 125 { // it was killed or never started, perhaps because the container died
				return exec.ExitCode, c.dead(ctx)
			}
			return exec.ExitCode, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return 0, plan.Transientf(plan.FaultProvider, "the connection to the Docker engine closed while a command ran")
}

func (c *running) Upload(ctx context.Context, archive io.Reader) error {
	err := c.provider.daemon.CopyToContainer(ctx, c.id, "/", archive, api.CopyToContainerOptions{AllowOverwriteDirWithFile: true})
	if err != nil {
		return c.explain(ctx, "copying files in", err)
	}
	return nil
}

func (c *running) Download(ctx context.Context, path string, archive io.Writer) error {
	files, _, err := c.provider.daemon.CopyFromContainer(ctx, c.id, path)
	if cerrdefs.IsNotFound(err) || err != nil && strings.Contains(err.Error(), "not a directory") {
		if err := c.dead(ctx); err != nil {
			return err
		}
		return fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	} else if err != nil {
		return c.explain(ctx, "copying "+path, err)
	}
	_, err = io.Copy(archive, files)
	files.Close() // until then the engine holds the container's lock, and would not answer explain
	if err != nil {
		return c.explain(ctx, "copying "+path, err)
	}
	return nil
}

// explain prefers the container's death, if that is the cause of a failed call.
func (c *running) explain(ctx context.Context, doing string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if death := c.dead(ctx); death != nil {
		return death
	}
	return engineFault(doing, err)
}

// dead returns a fault if the container has stopped or vanished.
func (c *running) dead(ctx context.Context) error {
	switch state, err := c.state(ctx); {
	case cerrdefs.IsNotFound(err):
		return plan.Transientf(plan.FaultSandboxLost, "the container %s was removed", c.id)
	case state == nil || state.Running:
		return nil
	case state.OOMKilled:
		return plan.Faultf(plan.FaultOOM, "the container %s was killed", c.id)
	case c.exitedByItself(ctx, state):
		return plan.Faultf(plan.FaultSandboxBroken, "the container's main process exited with status %d", state.ExitCode)
	default:
		return plan.Transientf(plan.FaultSandboxLost, "the container %s was stopped, with status %d", c.id, state.ExitCode)
	}
}

// exitedByItself tells a death from inside, which an agent can cause, from docker kill, whose status is the same.
func (c *running) exitedByItself(ctx context.Context, state *api.State) bool {
	finished, err := time.Parse(time.RFC3339Nano, state.FinishedAt)
	if err != nil || state.Status != "exited" || state.ExitCode == 255 { // the last is the engine's own restart
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	kills, ended := c.provider.daemon.Events(ctx, events.ListOptions{
		Since: state.StartedAt, Until: finished.Add(500 * time.Millisecond).Format(time.RFC3339Nano),
		Filters: filters.NewArgs(filters.Arg("container", c.id), filters.Arg("event", "kill")),
	})
	select {
	case <-kills:
		return false
	case err := <-ended:
		return errors.Is(err, io.EOF)
	}
}

func (c *running) state(ctx context.Context) (*api.State, error) {
	found, err := c.provider.daemon.ContainerInspect(ctx, c.id)
	if err != nil {
		return nil, err
	}
	return found.State, nil
}

func (c *running) exitedAtOnce(ctx context.Context, image *readyImage, code int) error {
	var said bytes.Buffer
	logs, err := c.provider.daemon.ContainerLogs(ctx, c.id, api.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "5"})
	if err == nil {
		defer logs.Close()
		_, _ = stdcopy.StdCopy(&said, &said, io.LimitReader(logs, 2048)) // whatever can be had
	}
	hint := ""
	if len(image.entrypoint) > 0 {
		hint = fmt.Sprintf(` (its ENTRYPOINT is %q; --env-params '{"ignore_entrypoint": true}' leaves that out)`, image.entrypoint)
	}
	return plan.Faultf(plan.FaultImage, "a container of %s exited at once with status %d%s: %s",
		image.ref, code, hint, bytes.TrimSpace(said.Bytes()))
}
