package modal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	sdk "github.com/modal-labs/modal-client/go"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/container"
	"github.com/galley/galley/providers/internal/remote"
	"github.com/galley/galley/providers/internal/settings"
)

// nameTag repeats a sandbox's name, since one listing by tag covers both of Modal's back ends.
const nameTag = "galley.sandbox"

func (p *provider) Start(ctx context.Context, spec providers.Spec) (providers.Sandbox, error) {
	params, err := settings.ReadModal(spec.Plan.ProviderParams)
	if err != nil {
		return nil, err
	}
	var image *sdk.Image
	if spec.Plan.Dockerfile != "" {
		image, spec.Plan, err = p.build(ctx, spec, params.RegistrySecret)
	} else {
		image, err = p.image(ctx, spec, params.RegistrySecret)
	}
	if err != nil {
		return nil, err
	}
	request := newRequest(spec, params)
	if request.Volumes, err = p.mounted(ctx, spec.Plan.Mounts); err != nil {
		return nil, err
	}
	c := &running{provider: p}
	err = call(ctx, spec.Note, func() (err error) {
		c.sdk, err = p.client.Sandboxes.Create(ctx, p.app, image, request)
		return err
	})
	if err != nil {
		return nil, remote.Undo(ctx, fmt.Errorf("creating the sandbox: %w", err), func(ctx context.Context) error {
			return p.removeNamed(ctx, request.Name)
		})
	}
	opened, err := container.OpenWithChannels(ctx, container.SwitchUser(c), spec)
	if err != nil {
		return nil, remote.Undo(ctx, err, c.Delete)
	}
	c.witness.Run = opened.RunAsRoot
	sb := &sandbox{Sandbox: opened, Witness: &c.witness, running: c, allowed: settings.Restrict(spec.Plan.Network)}
	// A registry image gets another id in each workspace and under each image builder, so that id says nothing.
	if name := cmp.Or(spec.Plan.NamedImage, spec.Plan.Snapshot); name != "" || spec.Plan.Dockerfile != "" {
		sb.images = []providers.Image{{Name: name, ID: image.ImageID}}
	}
	return sb, nil
}

func newRequest(spec providers.Spec, params settings.Modal) *sdk.SandboxCreateParams {
	p, size := spec.Plan, settings.SizeOnModal(spec.Plan.Resources)
	request := &sdk.SandboxCreateParams{
		Name: remote.NewName(), Tags: remote.Labels(params.Tags, spec.Labels), Command: container.KeepAlive(),
		CPU: size.CPU, CPULimit: size.CPU, MemoryMiB: int(size.MemoryMB), MemoryLimitMiB: int(size.MemoryLimitMB), GPU: size.GPU,
		Timeout: min(time.Duration(settings.Lifetime(spec.Lifetime, time.Second))*time.Second, settings.ModalMaxLifetime),
		Regions: params.Regions, Cloud: params.Cloud, Runtime: sdk.SandboxRuntime(params.Runtime),
	}
	request.Tags[nameTag] = request.Name

	// Modal changes only a network that was made from lists.
	allowed := settings.Restrict(p.Network)
	switches := len(spec.LaterNetworks) > 0 || !reflect.DeepEqual(allowed, settings.Restrict(p.ForVerifier().Network))
	if switches || allowed != nil && !allowed.Nothing() {
		request.OutboundCIDRAllowlist, request.OutboundDomainAllowlist = allowlists(allowed)
	} else {
		request.BlockNetwork = allowed.Nothing()
	}
	return request
}

// removeNamed finds a sandbox whose id never came.
func (p *provider) removeNamed(ctx context.Context, name string) error {
	found, err := p.list(ctx, map[string]string{nameTag: name})
	for _, sb := range found {
		err = errors.Join(err, p.Remove(ctx, sb.SandboxID))
	}
	return err
}

// sandbox adds [providers.NetworkSwitcher], [providers.Witness] and [providers.ImageReporter] to what every container has.
type sandbox struct {
	*container.Sandbox
	*remote.Witness
	running *running
	allowed *settings.Allowed
	images  []providers.Image
}

var _ providers.Listener = (*sandbox)(nil)

func (s *sandbox) Images() []providers.Image { return s.images }

func (s *sandbox) Close(ctx context.Context) error {
	s.running.closing.Store(true)
	return s.Sandbox.Close(ctx)
}

func (s *sandbox) SetNetwork(ctx context.Context, n plan.Network) error {
	next := settings.Restrict(n)
	if reflect.DeepEqual(next, s.allowed) {
		return nil
	}
	var policy sdk.SandboxUpdateNetworkPolicyParams
	policy.OutboundCIDRAllowlist, policy.OutboundDomainAllowlist = allowlists(next)
	if err := call(ctx, nil, func() error { return s.running.sdk.UpdateNetworkPolicy(ctx, &policy) }); err != nil {
		return s.running.explain(ctx, "changing the sandbox's network", err)
	}
	s.allowed = next
	return nil
}

func allowlists(allowed *settings.Allowed) (ranges, domains *sdk.Allowlist) {
	if allowed == nil {
		allowed = &settings.Allowed{Ranges: []string{"0.0.0.0/0"}, Domains: []string{"*"}}
	}
	return &sdk.Allowlist{Entries: allowed.Ranges}, &sdk.Allowlist{Entries: allowed.Domains}
}
