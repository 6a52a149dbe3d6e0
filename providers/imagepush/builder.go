package imagepush

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker/daemon"
	"github.com/galley/galley/providers/dockerfile"
	"github.com/galley/galley/providers/internal/buildctx"
	"github.com/galley/galley/providers/internal/once"
	"github.com/galley/galley/providers/internal/settings"
)

// builder builds and pushes each distinct image once.
type builder struct {
	// onEngine is true if sandboxes run on the engine that builds.
	onEngine bool

	mu     sync.Mutex
	daemon *daemon.Daemon

	engines once.Images[*daemon.Daemon]
	rights  once.Images[struct{}] // to push, by repository
	lacking sync.Map              // the repositories that take no push and lack an image
	images  once.Images[*pushed]  // by repository and content
}

// pushed is an image that a registry holds.
type pushed struct {
	// ref names it by its digest.
	ref  string
	file dockerfile.File
	// origins are the image itself, and the bases that it was built from.
	origins []providers.Image
}

// platform is the one that the provider runs, as far as the plan tells.
func (b *builder) platform(p plan.Plan) string {
	if p.Platform != "" || b.onEngine {
		return p.Platform
	}
	nodes, _ := p.ProviderParams["node_selector"].(map[string]any)
	if arch, _ := nodes["kubernetes.io/arch"].(string); arch != "" {
		return "linux/" + arch
	}
	return settings.Platform
}

func (b *builder) engine(ctx context.Context) (*daemon.Daemon, error) {
	return b.engines.Get(ctx, "", func() (*daemon.Daemon, error) {
		d, err := daemon.Connect(ctx)
		if err != nil {
			return nil, plan.Faultf(plan.FaultProvider, "build.registry needs Docker to build with: %w; start it, or set DOCKER_HOST", err)
		}
		if info, err := d.Info(ctx); err == nil { // or else the build will say what is wrong
			d.KeepRecord(info)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.daemon = d
		return d, nil
	})
}

func (b *builder) close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.daemon == nil {
		return nil
	}
	return b.daemon.Close()
}

// check fails if the spec's image could not be pushed, unless it is there: who may only pull can run what others pushed.
func (b *builder) check(ctx context.Context, spec providers.Spec) error {
	d, err := b.engine(ctx)
	if err != nil {
		return err
	}
	repository := spec.Plan.Build.Registry
	_, refused := b.rights.Get(ctx, repository, func() (struct{}, error) {
		if err := d.CheckPush(ctx, repository); err != nil {
			return struct{}{}, plan.Faultf(plan.FaultImage, "build.registry: %s", err.Error()) // final, so that each task does not wait anew
		}
		return struct{}{}, nil
	})
	if _, known := b.lacking.Load(repository); refused == nil || known {
		return refused
	}
	if _, err := b.get(ctx, spec, false); err != nil {
		b.lacking.Store(repository, true)
		return refused
	}
	return nil
}

func (b *builder) image(ctx context.Context, spec providers.Spec) (*pushed, error) {
	return b.get(ctx, spec, true)
}

func (b *builder) get(ctx context.Context, spec providers.Spec, mayBuild bool) (*pushed, error) {
	d, err := b.engine(ctx)
	if err != nil {
		return nil, err
	}
	source, repository := d.ContextOf(spec.Plan, spec.TaskDir, spec.Plan.Platform), spec.Plan.Build.Registry
	content, err := source.Tag()
	if err != nil {
		return nil, plan.Faultf(plan.FaultImage, "reading the build context of %s: %w", source.Dockerfile(), err)
	}
	return b.images.Get(ctx, repository+" "+content, func() (*pushed, error) {
		keys := []string{daemon.DockerfileKey(source.Dockerfile())}
		needed, _ := spec.NeededImages(d.Platform) // the build will say what is wrong
		for _, image := range needed {
			keys = append(keys, daemon.ImageKey(image.Name))
		}
		defer d.Hold(ctx, keys...)()
		bases, err := d.Bases(ctx, &source, spec.Note)
		if err != nil {
			return nil, err
		}
		tag := repository + ":" + tagOf(content, cmp.Or(spec.Plan.Platform, d.Platform), bases)
		digest := d.Published(ctx, tag)
		if digest == "" && !mayBuild {
			return nil, plan.Transientf(plan.FaultImage, "%w", errors.ErrUnsupported)
		} else if digest == "" {
			if _, err = d.Build(ctx, source, tag, spec.Note); err == nil {
				digest, err = d.Push(ctx, tag, spec.Note)
			}
		}
		if err != nil {
			return nil, err
		}
		made := &pushed{ref: repository + "@" + digest, origins: []providers.Image{{ID: digest, Digests: []string{digest}}}}
		for _, base := range bases {
			made.origins = append(made.origins, daemon.Origin(base.Name, base.Found))
		}
		if read, err := buildctx.Of(spec.Plan, spec.TaskDir).Read(); err == nil {
			made.file, _ = read.Parse() // a frontend of its own may read another language
		}
		return made, nil
	})
}

// tagOf is the same on every machine. So it takes a base by what that holds, and not by the engine's id for it.
func tagOf(content, platform string, bases []daemon.Base) string {
	sum := sha256.New()
	fmt.Fprintln(sum, content, platform)
	for _, base := range bases {
		fmt.Fprintln(sum, base.Found.RootFS.Layers)
		if c := base.Found.Config; c != nil {
			fmt.Fprintf(sum, "%q %q %q %q %q %q %q\n", c.Env, c.User, c.WorkingDir, c.Entrypoint, c.Cmd, c.Shell, c.OnBuild)
		}
	}
	return fmt.Sprintf("galley-%x", sum.Sum(nil)[:16])
}
