// Package imagepush lets any provider that pulls images run a Dockerfile. If a plan has build.registry, the image is
// built by a Docker engine and pushed there, and the provider is given its digest.
package imagepush

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/buildctx"
)

// Wrap returns a driver that carries out build.registry, and is otherwise d. It needs no Docker engine until a plan has
// both that and a Dockerfile. Sandboxes are d's own, with all their abilities.
func Wrap(d providers.Driver) providers.Driver {
	open := d.Open
	if open == nil || slices.Contains(d.Fields, providers.FieldBuildRegistry) {
		return d
	}
	d.Fields = append(slices.Clone(d.Fields), providers.FieldBuildRegistry)
	d.Open = func(ctx context.Context, params plan.Params) (providers.Provider, error) {
		inner, err := open(ctx, params)
		if err != nil {
			return nil, err
		}
		p := &provider{Provider: inner, builder: builder{onEngine: d.ID == "docker"}}
		if images, ok := inner.(providers.ImageKeeper); ok {
			return keeper{p, images}, nil
		}
		return p, nil
	}
	return d
}

// keeper wraps a provider that keeps images.
type keeper struct {
	*provider
	providers.ImageKeeper
}

// ReserveRoom promises none to what is built here, as the wrapped provider would never see that come.
func (k keeper) ReserveRoom(ctx context.Context, spare bool, specs ...providers.Spec) bool {
	return k.ImageKeeper.ReserveRoom(ctx, spare, k.unbuilt(specs)...)
}

// provider has every other optional interface. Each does nothing if the wrapped provider lacks it.
type provider struct {
	providers.Provider
	builder builder
}

// pulling returns the spec that the wrapped provider gets, in which image gives what stands for each Dockerfile.
func (p *provider) pulling(spec providers.Spec, image func(part providers.Spec, isMain bool) (*pushed, error)) (providers.Spec, error) {
	if spec.Plan.Build.Registry == "" {
		return spec, nil
	} else if providers.Pushes(spec.Plan) {
		spec.Plan.Platform = p.builder.platform(spec.Plan) // which also keeps a Pod from the nodes of another
	}
	given, pulled := spec.Plan, spec
	pulled.Plan.Build, pulled.Plan.Services = plan.Build{}, maps.Clone(given.Services)
	if given.Dockerfile != "" {
		made, err := image(spec, true)
		if err != nil {
			return spec, err
		}
		pulled.Plan = buildctx.Defaults(pulled.Plan, made.file)
		pulled.Plan.Source = plan.Source{Image: made.ref}
	}
	for _, name := range slices.Sorted(maps.Keys(given.Services)) {
		service := given.Services[name]
		if service.Dockerfile == "" {
			continue
		}
		spec.Plan = given.ForService(name)
		made, err := image(spec, false)
		if err != nil {
			return spec, err
		}
		service.Image, service.Dockerfile, service.Build = made.ref, "", plan.ServiceBuild{}
		pulled.Plan.Services[name] = service
	}
	return pulled, nil
}

// unbuilt is for the calls that only look at specs.
func (p *provider) unbuilt(specs []providers.Spec) []providers.Spec {
	specs = slices.Clone(specs)
	for i, spec := range specs {
		specs[i], _ = p.pulling(spec, func(s providers.Spec, _ bool) (*pushed, error) { return &pushed{ref: s.Plan.Build.Registry}, nil })
	}
	return specs
}

func (p *provider) Check(ctx context.Context, spec providers.Spec) ([]string, error) {
	spec, err := p.pulling(spec, func(s providers.Spec, _ bool) (*pushed, error) {
		return &pushed{ref: s.Plan.Build.Registry}, p.builder.check(ctx, s)
	})
	if err != nil {
		return nil, err
	}
	return p.Provider.Check(ctx, spec)
}

func (p *provider) Start(ctx context.Context, spec providers.Spec) (providers.Sandbox, error) {
	spec, err := p.pulling(spec, func(s providers.Spec, isMain bool) (*pushed, error) {
		made, err := p.builder.image(ctx, s)
		if err == nil && s.Built != nil {
			// An image with no name is taken for the sandbox's own.
			s.Built(slices.DeleteFunc(slices.Clone(made.origins), func(i providers.Image) bool { return i.Name == "" && !isMain }))
		}
		return made, err
	})
	if err != nil {
		return nil, err
	}
	return p.Provider.Start(ctx, spec)
}

func (p *provider) Prefetch(ctx context.Context, spec providers.Spec) {
	spec, err := p.pulling(spec, func(s providers.Spec, _ bool) (*pushed, error) { return p.builder.image(ctx, s) })
	if inner, ok := p.Provider.(providers.Prefetcher); ok && err == nil {
		inner.Prefetch(ctx, spec)
	}
}

func (p *provider) Admit(ctx context.Context, specs ...providers.Spec) (leave func()) {
	inner, ok := p.Provider.(providers.Admitter)
	if !ok {
		return func() {}
	}
	return inner.Admit(ctx, p.unbuilt(specs)...)
}

func (p *provider) FindImage(ctx context.Context, name string) (providers.Image, bool) {
	if inner, ok := p.Provider.(providers.ImageFinder); ok {
		return inner.FindImage(ctx, name)
	}
	return providers.Image{}, false
}

func (p *provider) Close() error { return errors.Join(p.Provider.Close(), p.builder.close()) }
