package docker

import (
	"context"
	"path/filepath"

	"github.com/docker/docker/api/types/image"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker/daemon"
)

// readyImage is an image that the engine holds.
type readyImage struct {
	ref        string
	entrypoint []string
}

// imageOnce lets one sandbox at a time fetch an image, and keeps the outcome unless another try might differ.
type imageOnce struct {
	turn  chan struct{}
	image *readyImage
	err   error
}

// image pulls or builds the plan's source, once however many sandboxes ask.
func (p *provider) image(ctx context.Context, spec providers.Spec) (*readyImage, error) {
	ref, platform := spec.Plan.Image, spec.Plan.Platform
	fetch := func() (image.InspectResponse, error) { return p.daemon.Image(ctx, ref, platform, spec.Note) }
	if spec.Plan.Dockerfile != "" {
		source := daemon.Context{Dockerfile: filepath.Join(spec.TaskDir, spec.Plan.Dockerfile), Platform: platform}
		var err error
		if ref, err = source.Tag(); err != nil {
			return nil, plan.Faultf(plan.FaultImage, "reading the build context of %s: %w", source.Dockerfile, err)
		}
		fetch = func() (image.InspectResponse, error) { return p.daemon.Build(ctx, source, ref, spec.Note) }
	}

	stored, _ := p.images.LoadOrStore(ref+" "+platform, &imageOnce{turn: make(chan struct{}, 1)})
	once := stored.(*imageOnce)
	select {
	case once.turn <- struct{}{}:
		defer func() { <-once.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if once.image != nil || once.err != nil {
		return once.image, once.err
	}
	found, err := fetch()
	if err != nil {
		if fault := plan.AsFault(err, plan.FaultImage); ctx.Err() == nil && !fault.Transient {
			once.err, err = fault, fault
		}
		return nil, err
	}
	once.image = &readyImage{ref: ref}
	if found.Config != nil {
		once.image.entrypoint = found.Config.Entrypoint
	}
	return once.image, nil
}
