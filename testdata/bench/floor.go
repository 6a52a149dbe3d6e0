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
	limits := container.Resources{NanoCPUs: taskCPUs * 1e9, Memory: taskMemoryMB << 20, MemorySwap: taskMemoryMB << 20}
	created, err := f.ContainerCreate(ctx, &container.Config{Image: f.image, Cmd: []string{"sleep", "3600"}},
		&container.HostConfig{Resources: limits}, nil, nil, "")
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, f.ContainerRemove(ctx, created.ID, container.RemoveOptions{Force: true, RemoveVolumes: true}))
	}()
	if err := f.ContainerStart(ctx, created.ID, container.StartOptions{}); err != nil {
		return err
	}
	if err := f.exec(ctx, created.ID, solveScript); err != nil {
		return err
	}
	var tests bytes.Buffer
	archive := tar.NewWriter(&tests)
	files := fstest.MapFS{"tests/test.sh": {Data: []byte(testScript), Mode: 0o755}}
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		return err
	}
	if err := f.CopyToContainer(ctx, created.ID, "/", &tests, container.CopyToContainerOptions{}); err != nil {
		return err
	}
	return f.exec(ctx, created.ID, "mkdir -p /logs/verifier && /tests/test.sh && [ $(cat /logs/verifier/reward.txt) = 1 ]")
}

func (f *floor) exec(ctx context.Context, id, script string) error {
	created, err := f.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: []string{"sh", "-c", script}, AttachStdout: true, AttachStderr: true,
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
