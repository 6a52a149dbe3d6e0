// Package docker is the back end for a Docker engine, with no cloud account. A Tool is a tag on an image. A Runtime is
// a container that runs `galley env worker`, which uses [Sandboxes] to start one more container for each session.
//
// Nothing here has the label galley.run, so `galley clean` passes it by.
package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"

	"github.com/galley/galley/envstate/internal/backend"
	"github.com/galley/galley/providers/docker/daemon"
)

const (
	labelRuntime = "galley.env.runtime" // on a Runtime's own container
	labelWorker  = "galley.env.worker"  // on all that a worker makes; its name, which is its Runtime's
	labelSession = "galley.env.session"
	labelWork    = "galley.env.work"

	toolPrefix = "galley-tool:"
)

type engine struct {
	daemon   *daemon.Daemon
	dir      string
	progress func(string)
}

// Open connects to the engine. Relative paths in a spec start from dir.
func Open(ctx context.Context, dir string, progress func(string)) (backend.Backend, error) {
	d, err := daemon.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &engine{d, dir, progress}, nil
}

func (e *engine) Site() backend.Site { return backend.Site{Backend: backend.Docker} }
func (e *engine) Close() error       { return e.daemon.Close() }

func toolTag(name string) string { return toolPrefix + strings.TrimPrefix(name, "galley-tool-") }

// CreateTool tags the image, so that the Tool stays the same when the image's own tag moves.
func (e *engine) CreateTool(ctx context.Context, spec backend.ToolSpec) (string, error) {
	img, err := e.daemon.Image(ctx, spec.Image, "", e.progress)
	if err != nil {
		return "", err
	}
	if err := e.openToolImage(ctx, spec.Image, spec.Name, nil, func(string) error { return nil }); err != nil {
		return "", err
	}
	return toolTag(spec.Name), e.daemon.ImageTag(ctx, img.ID, toolTag(spec.Name))
}

// openToolImage checks that an image can be a Tool, and lends a container of it, never started, to use.
func (e *engine) openToolImage(ctx context.Context, ref, owner string, mounts []mount.Mount, use func(id string) error) error {
	name := owner + "-setup"
	if err := e.remove(ctx, name); err != nil { // left by a process that was killed
		return err
	}
	defer e.remove(context.WithoutCancel(ctx), name) //nolint:errcheck // the next use removes it
	_, err := e.daemon.ContainerCreate(ctx,
		&container.Config{Image: ref, Entrypoint: []string{"/bin/bash"}, Labels: map[string]string{labelWorker: owner}},
		&container.HostConfig{Mounts: mounts, NetworkMode: "none"}, nil, nil, name)
	if err != nil {
		return err
	}
	if _, err := e.daemon.ContainerStatPath(ctx, name, "/bin/bash"); cerrdefs.IsNotFound(err) {
		return fmt.Errorf("the image %s has no /bin/bash, which Claude's bash tool needs", ref)
	} else if err != nil {
		return err
	}
	return use(name)
}

func (e *engine) FindTool(ctx context.Context, name string) (string, error) {
	if tool, err := e.Tool(ctx, toolTag(name)); err != nil || tool.Gone() {
		return "", err
	}
	return toolTag(name), nil
}

// Tool takes the name of any image that the engine has.
func (e *engine) Tool(ctx context.Context, id string) (backend.Resource, error) {
	img, err := e.daemon.ImageInspect(ctx, id)
	if cerrdefs.IsNotFound(err) {
		return backend.Resource{Status: backend.NotFound}, nil
	}
	tool := backend.Resource{Status: backend.Ready, Image: id}
	// galley's own tags say nothing to the user. A task whose Dockerfile is only a FROM gives its image one too.
	others := slices.DeleteFunc(img.RepoTags, func(tag string) bool {
		return strings.HasPrefix(tag, toolPrefix) || strings.HasPrefix(tag, "galley-build:")
	})
	if strings.HasPrefix(id, toolPrefix) && len(others) > 0 {
		tool.Image = others[0]
	}
	return tool, err
}

// DeleteTool removes galley's own tag, and never one of the user's.
func (e *engine) DeleteTool(ctx context.Context, id string) error {
	if !strings.HasPrefix(id, toolPrefix) {
		e.progress("the image " + id + " stays, since galley did not tag it")
		return nil
	}
	_, err := e.daemon.ImageRemove(ctx, id, image.RemoveOptions{})
	return ignoreMissing(err)
}

// remove deletes a container, and waits if another process is deleting it.
func (e *engine) remove(ctx context.Context, id string) error {
	err := e.daemon.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if cerrdefs.IsConflict(err) {
		err = e.wait(ctx, id, container.WaitConditionRemoved)
	}
	return ignoreMissing(err)
}

func (e *engine) wait(ctx context.Context, id string, condition container.WaitCondition) error {
	ended, failed := e.daemon.ContainerWait(ctx, id, condition)
	select {
	case <-ended:
		return nil
	case err := <-failed:
		return err
	}
}

func ignoreMissing(err error) error {
	if cerrdefs.IsNotFound(err) {
		return nil
	}
	return err
}

func madeBy(worker string) filters.Args {
	return filters.NewArgs(filters.Arg("label", labelWorker+"="+worker))
}

func resources(size backend.Size) container.Resources {
	memory := int64(size.MemoryMB) << 20
	return container.Resources{NanoCPUs: int64(size.CPUMilli) * 1e6, Memory: memory, MemorySwap: memory}
}

func environ(env map[string]string) []string {
	var list []string
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

func parseEnviron(list []string) map[string]string {
	env := map[string]string{}
	for _, entry := range list {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}
