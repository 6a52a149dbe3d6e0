package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing/fstest"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"golang.org/x/sync/errgroup"
)

func dockerHost() string {
	return cmp.Or(os.Getenv("GALLEY_TEST_DOCKER"), os.Getenv(client.EnvOverrideHost), client.DefaultDockerHost)
}

// floor is the least that any runner must ask of a Docker engine.
type floor struct {
	*client.Client
	image string
}

// connect finds the engine and the image. It never pulls, which would be part of the first runner's time.
func (b *bench) connect(ctx context.Context) (*floor, error) {
	engine, err := client.NewClientWithOpts(client.WithHost(dockerHost()), client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, err
	}
	for _, image := range []string{cmp.Or(b.image, "rig/debian"), cmp.Or(b.image, "debian:12-slim")} {
		if _, err = engine.ImageInspect(ctx, image); err == nil {
			return &floor{engine, image}, nil
		}
	}
	engine.Close()
	return nil, fmt.Errorf("needs a Docker engine that holds the image (DOCKER_HOST, docker pull): %w", err)
}

func (f *floor) run(ctx context.Context, count, concurrency int) job {
	return job{fmt.Sprintf("the floor, %d tasks, %d at once", count, concurrency), func() (cost, error) {
		started := time.Now()
		var group errgroup.Group
		group.SetLimit(concurrency)
		for range count {
			group.Go(func() error { return f.task(ctx) })
		}
		err := group.Wait()
		return cost{wall: time.Since(started)}, err
	}}
}

// task is create, start, exec, copy in, exec and remove.
func (f *floor) task(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // so that no container is left
	id, err := f.start(ctx, f.image, taskLimits)
	defer func() { err = errors.Join(err, f.remove(ctx, id)) }()
	if err != nil {
		return err
	}
	if err := f.exec(ctx, id, "", solveScript); err != nil {
		return err
	}
	if err := f.copyIn(ctx, id, map[string]string{"tests/test.sh": testScript}); err != nil {
		return err
	}
	return f.exec(ctx, id, "", "mkdir -p /logs/verifier && /tests/test.sh && [ $(cat /logs/verifier/reward.txt) = 1 ]")
}

// execs gives the mean time of count trivial commands, one after another.
func (f *floor) execs(ctx context.Context, user string, count int) job {
	return job{"a bare exec", func() (_ cost, err error) {
		ctx := context.WithoutCancel(ctx)
		id, err := f.start(ctx, f.image, taskLimits)
		defer func() { err = errors.Join(err, f.remove(ctx, id)) }()
		started := time.Now()
		for i := 0; i < count && err == nil; i++ {
			err = f.exec(ctx, id, user, "true")
		}
		return cost{wall: time.Since(started) / time.Duration(count)}, err
	}}
}

var (
	taskLimits = container.Resources{NanoCPUs: taskCPUs * 1e9, Memory: taskMemoryMB << 20, MemorySwap: taskMemoryMB << 20}
	noLimits   = container.Resources{}
)

// start returns an id if it has made a container, even one that did not start.
func (f *floor) start(ctx context.Context, image string, limits container.Resources) (id string, err error) {
	created, err := f.ContainerCreate(ctx, &container.Config{Image: image, Cmd: []string{"sleep", "3600"}},
		&container.HostConfig{Resources: limits}, nil, nil, "")
	if err != nil {
		return "", err
	}
	return created.ID, f.ContainerStart(ctx, created.ID, container.StartOptions{})
}

func (f *floor) remove(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	return f.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
}

func (f *floor) copyIn(ctx context.Context, id string, texts map[string]string) error {
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o755}
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		return err
	}
	return f.CopyToContainer(ctx, id, "/", &packed, container.CopyToContainerOptions{})
}

func (f *floor) exec(ctx context.Context, id, user, script string) error {
	created, err := f.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: []string{"sh", "-c", script}, User: user, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return err
	}
	conn, err := f.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := io.Copy(io.Discard, conn.Reader); err != nil {
		return err
	}
	ended, err := f.ContainerExecInspect(ctx, created.ID)
	if err == nil && ended.ExitCode != 0 {
		err = fmt.Errorf("%q ended with status %d", script, ended.ExitCode)
	}
	return err
}
