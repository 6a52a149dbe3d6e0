package cloudtest

import (
	"cmp"
	"context"
	"io"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/testenv"
)

// Machines are what a fake's sandboxes run on.
type Machines interface {
	Has(image string) bool
	Start(spec MachineSpec) (Machine, error)
}

// MachineSpec is a machine to start.
type MachineSpec struct {
	Image string
	// User runs every process. Empty, it is the image's.
	User     string
	Command  []string
	MemoryMB int64
}

// Machine runs processes.
type Machine interface {
	// Run returns when the process's output ends, or ctx does.
	Run(ctx context.Context, p Process) (int, error)
	Destroy()
}

// Process is a program to run. No field but Env is nil.
type Process struct {
	Argv, Env      []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Docker returns machines that are containers of the test engine, with no network.
func Docker(t testing.TB) Machines {
	engine, err := client.NewClientWithOpts(client.WithHost(testenv.Docker(t)), client.WithAPIVersionNegotiation())
	require.NoError(t, err)
	t.Cleanup(func() { engine.Close() })
	return dockerMachines{t, engine}
}

// NotRoot is an image that [Docker] has: BusyBox, with the user 4821:4822.
const NotRoot = "rig/not-root"

type dockerMachines struct {
	t      testing.TB
	engine *client.Client
}

func (d dockerMachines) Has(image string) bool {
	_, err := d.engine.ImageInspect(context.Background(), image)
	return err == nil || image == NotRoot
}

func (d dockerMachines) Start(spec MachineSpec) (Machine, error) {
	if spec.Image == NotRoot {
		spec.Image, spec.User = testenv.Busybox, cmp.Or(spec.User, "4821:4822")
	}
	ctx, limit := context.Background(), spec.MemoryMB<<20
	created, err := d.engine.ContainerCreate(ctx,
		&container.Config{Image: spec.Image, User: spec.User, Entrypoint: spec.Command},
		&container.HostConfig{NetworkMode: "none", Resources: container.Resources{Memory: limit, MemorySwap: limit}},
		nil, nil, "")
	if err != nil {
		return nil, err
	}
	return dockerMachine{d, created.ID}, d.engine.ContainerStart(ctx, created.ID, container.StartOptions{})
}

type dockerMachine struct {
	dockerMachines
	id string
}

func (m dockerMachine) Destroy() {
	assert.NoError(m.t, m.engine.ContainerRemove(context.Background(), m.id, container.RemoveOptions{Force: true}))
}

func (m dockerMachine) Run(ctx context.Context, p Process) (int, error) {
	exec, err := m.engine.ContainerExecCreate(ctx, m.id, container.ExecOptions{
		Cmd: p.Argv, Env: p.Env, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, err
	}
	streams, err := m.engine.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
	if err != nil {
		return 0, err
	}
	defer streams.Close()
	defer context.AfterFunc(ctx, streams.Close)()
	go func() {
		_, _ = io.Copy(streams.Conn, p.Stdin)
		_ = streams.CloseWrite()
	}()
	for _, err = stdcopy.StdCopy(p.Stdout, p.Stderr, streams.Reader); err == nil; time.Sleep(2 * time.Millisecond) {
		var state container.ExecInspect
		if state, err = m.engine.ContainerExecInspect(ctx, exec.ID); err == nil && !state.Running {
			return state.ExitCode, nil
		}
	}
	return 0, err
}
