package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/container"
	"github.com/galley/galley/providers/internal/shell"
)

// callTime bounds the calls that must finish even though their caller has given up.
const callTime = 2 * time.Minute

// namePrefix starts the name of all that galley makes on an engine.
const namePrefix = "galley-"

func (p *provider) Start(ctx context.Context, spec providers.Spec) (providers.Sandbox, error) {
	ctx, done := p.whileAnswering(ctx)
	sb, err := p.tryStart(ctx, spec)
	if errors.Is(err, errImageGone) {
		sb, err = p.tryStart(ctx, spec)
	}
	return sb, p.explainFormat(done(err))
}

func (p *provider) tryStart(ctx context.Context, spec providers.Spec) (providers.Sandbox, error) {
	params, err := decode(spec.Plan.ProviderParams)
	if err != nil {
		return nil, err
	}
	// Our own name finds the container even if the reply that holds its id is lost.
	g := p.newGroup(namePrefix+strings.ToLower(rand.Text()[:16]), spec, params)
	if err := g.findImages(ctx); err != nil {
		return nil, err
	}
	sb, err := g.start(ctx)
	if err != nil {
		container.SaveServiceLogs(ctx, spec, g.serviceLog)
		return nil, errors.Join(err, g.remove(context.WithoutCancel(ctx)))
	}
	return sb, nil
}

// startMain starts the sandbox's own container, and returns once it is ready.
func (g *group) startMain(ctx context.Context, m *member) (_ *sandbox, err error) {
	spec, image := g.spec, m.image
	config := &api.Config{Env: shell.Environ("", g.withProxies(spec.Plan.Env)), Cmd: container.KeepAlive()}
	skipsEntrypoint := g.params.IgnoreEntrypoint || isShell(image.entrypoint) && len(m.Command) == 0
	if skipsEntrypoint {
		config.Entrypoint = []string{""}
	}
	if g.params.IgnoreEntrypoint {
		m.Entrypoint = nil
	}
	host := &api.HostConfig{Resources: g.provider.resources(spec.Plan.Resources)}
	share(host, spec.Plan.Mounts, g.params)
	runsProgram := !skipsEntrypoint && len(image.entrypoint) > 0 || len(m.Entrypoint)+len(m.Command) > 0
	if err := g.launch(ctx, m, config, host, runsProgram); err != nil {
		return nil, err
	}

	sb := &sandbox{running: m.running, image: image, group: g}
	sb.running.mounts, spec.Plan.Main = spec.Plan.Mounts, plan.Container{} // which the container has been given already
	// Those of main are for its command alone, but the engine would make them every command's.
	if m.User != "" {
		spec.Plan.User = cmp.Or(spec.Plan.User, image.config.user)
	}
	if m.WorkingDir != "" {
		spec.Plan.Workdir = cmp.Or(spec.Plan.Workdir, image.config.dir)
	}
	if sb.Sandbox, err = container.OpenWithChannels(ctx, sb.running, spec); err != nil && ctx.Err() == nil {
		if state, _ := sb.running.state(ctx); state != nil && !state.Running && !state.OOMKilled {
			return nil, exitedAtOnce(ctx, m, state.ExitCode)
		}
	}
	if err != nil {
		return nil, err
	}
	return sb, sb.begin(ctx, m)
}

// isShell reports whether an entrypoint is a bare shell, which would take the keep-alive command for a script.
func isShell(entrypoint []string) bool {
	return len(entrypoint) > 0 && slices.Contains([]string{"sh", "bash", "dash", "ash", "zsh"}, path.Base(entrypoint[0])) &&
		!slices.ContainsFunc(entrypoint[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}

func (p *provider) resources(r plan.Resources) api.Resources {
	limits := api.Resources{Memory: r.KillLimitMB() << 20, MemorySwap: r.KillLimitMB() << 20}
	if p.engine.CPUCfsQuota {
		limits.NanoCPUs = int64(min(r.CPU, float64(p.engine.NCPU)) * 1e9) // Check has warned of the difference
	}
	if r.MemoryLimitMB > r.MemoryMB {
		limits.MemoryReservation = r.MemoryMB << 20
	}
	return limits
}

// pidsLimit counts threads too, of which a parallel build has some for each of the engine's CPUs, whatever its share of
// them. The default is at most a quarter of what Linux allows the whole machine.
func (p *provider) pidsLimit(asked *int64) *int64 {
	switch {
	case !p.engine.PidsLimit:
		return nil
	case asked == nil:
		return new(max(4096, 256*int64(p.engine.NCPU)))
	case *asked == 0:
		return new(int64(-1))
	}
	return asked
}

// engineFault marks a failed call as worth another try unless the engine refused what was asked.
func engineFault(doing string, err error) error {
	refused := cerrdefs.IsInvalidArgument(err) || cerrdefs.IsNotFound(err) || cerrdefs.IsPermissionDenied(err)
	return &plan.Fault{
		Kind: plan.FaultProvider, Err: fmt.Errorf("%s: %w", doing, err),
		Transient: client.IsErrConnectionFailed(err) || !refused,
	}
}
