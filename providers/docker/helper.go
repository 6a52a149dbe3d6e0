package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	cerrdefs "github.com/containerd/errdefs"
	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/relay"
)

// A helper is a container that holds only a [relay.Remote]'s program. That exits when its stream to galley ends, even by
// kill -9, and the engine then removes the container.
type helper struct {
	*relay.Remote
	provider *provider
	name     string
	hangUp   func()
}

// labelHelper tells which provider a helper belongs to. It has its run's labels too.
const labelHelper = "galley.helper"

// helpers is what a provider keeps for them.
type helpers struct {
	importing sync.Mutex
	// folded holds the ids that List has left out, by that of the sandbox with which they are to be removed.
	folded sync.Map

	mu    sync.Mutex
	label string
	exits map[exitKey]*exit
}

func (h *helpers) id() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.label = cmp.Or(h.label, rand.Text())
	return h.label
}

var errHelperLost = plan.Transientf(plan.FaultProvider, "a container that carried the sandbox's allowed traffic was stopped")

func (p *provider) arch() string { return strings.TrimPrefix(p.daemon.Platform, "linux/") }

// startHelper adds to host what all helpers have.
func (p *provider) startHelper(ctx context.Context, role string, labels map[string]string, host *api.HostConfig) (*helper, error) {
	h := &helper{provider: p, name: namePrefix + role + "-" + strings.ToLower(rand.Text()[:16]), hangUp: func() {}}
	config := &api.Config{
		Labels:    map[string]string{labelHelper: p.helpers.id()},
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true,
	}
	maps.Copy(config.Labels, labels)
	host.AutoRemove = true
	err := p.createHelper(ctx, h.name, config, host, nil)
	if err == nil {
		err = h.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(engineFault("starting the allowlist's "+role, err), h.remove(ctx))
	}
	return h, nil
}

func (p *provider) createHelper(ctx context.Context, name string, config *api.Config, host *api.HostConfig, networking *network.NetworkingConfig) error {
	program, err := relay.RemoteProgram(p.arch())
	if err != nil {
		return err
	}
	config.Image = fmt.Sprintf("localhost/galley-helper:%.6x", sha256.Sum256(program))
	config.Entrypoint, config.StopTimeout = []string{"/helper"}, p.stopTimeout()
	host.CapDrop, host.LogConfig = []string{"ALL"}, api.LogConfig{Type: "none"} // a log would hold all traffic
	// A create that is cut short could land after the clean-up that should remove it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTime)
	defer cancel()
	if _, err = p.daemon.ContainerCreate(ctx, config, host, networking, nil, name); !cerrdefs.IsNotFound(err) {
		return err
	}
	if err := p.importHelper(ctx, config.Image, program); err != nil {
		return fmt.Errorf("importing %s: %w", config.Image, err)
	}
	_, err = p.daemon.ContainerCreate(ctx, config, host, networking, nil, name)
	return err
}

func (p *provider) importHelper(ctx context.Context, ref string, program []byte) error {
	p.helpers.importing.Lock()
	defer p.helpers.importing.Unlock()
	if _, err := p.daemon.ImageInspect(ctx, ref); !cerrdefs.IsNotFound(err) {
		return err
	}
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	_ = files.WriteHeader(&tar.Header{Name: "helper", Mode: 0o555, Size: int64(len(program))}) // to a buffer
	_, _ = files.Write(program)
	_ = files.Close()
	return p.daemon.Import(ctx, ref, &layer)
}

func (h *helper) start(ctx context.Context) error {
	d := h.provider.daemon
	conn, err := d.ContainerAttach(ctx, h.name, api.AttachOptions{Stream: true, Stdin: true, Stdout: true})
	if err != nil {
		return err
	}
	output, writer := io.Pipe()
	forget := context.AfterFunc(h.provider.open, conn.Close)
	h.hangUp = func() {
		forget()
		conn.Close()
		output.Close()
	}
	defer context.AfterFunc(ctx, h.hangUp)()
	go func() {
		defer writer.Close()
		_, _ = stdcopy.StdCopy(writer, io.Discard, conn.Reader) // however it ends, the program is lost
	}()
	if err := d.ContainerStart(ctx, h.name, api.StartOptions{}); err != nil {
		return err
	}
	h.Remote, err = relay.NewRemote(h.provider.arch(), conn.Conn, output)
	return cmp.Or(ctx.Err(), err)
}

// remove does nothing to a nil helper. It hangs up last, as the engine's own removal would be in the way.
func (h *helper) remove(ctx context.Context) error {
	if h == nil {
		return nil
	}
	defer h.hangUp()
	return h.provider.removeContainer(context.WithoutCancel(ctx), h.name)
}

// fold leaves the helpers out of a list of containers, so that they are not counted as sandboxes. Each is removed with
// a sandbox of its run, and stays in the list only if there is none. This provider sees to its own.
func (h *helpers) fold(found []api.Summary) (listed []api.Summary) {
	sandboxOf, folded := map[[2]string]string{}, map[string][]string{}
	for _, c := range found {
		if group := c.Labels[labelGroup]; c.Labels[labelHelper] == "" && (group == "" || slices.Contains(c.Names, "/"+group)) {
			sandboxOf[runOf(c.Labels)] = shortID(c.ID)
		}
	}
	for _, c := range found {
		switch with := sandboxOf[runOf(c.Labels)]; {
		case c.Labels[labelHelper] == "":
			listed = append(listed, c)
		case c.Labels[labelHelper] == h.id():
		case with == "":
			listed = append(listed, c)
		default:
			folded[with] = append(folded[with], c.ID)
		}
	}
	for id, helpers := range folded {
		h.folded.Store(id, helpers)
	}
	return listed
}

func runOf(labels map[string]string) [2]string {
	return [2]string{labels[providers.LabelRun], labels[providers.LabelOwner]}
}

func (p *provider) removeFolded(ctx context.Context, id string) (err error) {
	found, _ := p.helpers.folded.LoadAndDelete(id)
	ids, _ := found.([]string)
	for _, id := range ids {
		err = errors.Join(err, p.removeContainer(ctx, id))
	}
	return err
}
