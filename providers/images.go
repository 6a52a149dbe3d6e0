package providers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/buildctx"
)

// ImageKeeper is a provider whose images take room on a disk of the user's. It removes only images that galley pulled or
// built, and none that a container or a running galley uses.
type ImageKeeper interface {
	// Platform is the one that it builds on, such as linux/arm64.
	Platform() string
	// PullImage fetches an image unless it is at hand, and reports whether it did.
	PullImage(ctx context.Context, image NeededImage, progress func(string)) (pulled bool, err error)
	// PruneImages removes all that it may, and says what became of each image that galley pulled or built.
	PruneImages(ctx context.Context, dryRun bool) ([]PrunedImage, error)

	// HoldImages keeps every galley from removing the images of these sandboxes. After release, they are the ones that
	// ReserveRoom may remove.
	HoldImages(ctx context.Context, specs ...Spec) (release func())
	// HasImages reports whether these sandboxes can start with no pull and no build.
	HasImages(ctx context.Context, specs ...Spec) bool
	// ReserveRoom sets room aside for the held images that these sandboxes lack, and reports whether there was enough.
	// With spare, enough also leaves a margin for what sandboxes write. It waits for no other call.
	ReserveRoom(ctx context.Context, spare bool, specs ...Spec) bool
}

// PrunedImage is an image that galley pulled or built.
type PrunedImage struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Bytes counts the layers that it shares with other images too.
	Bytes   int64 `json:"bytes"`
	Removed bool  `json:"removed"`
	// Kept says why it may not be removed, or could not be.
	Kept string `json:"kept,omitempty"`
}

// NeededImage is an image that comes from a registry.
type NeededImage struct {
	Name string
	// Platform is empty for the provider's own.
	Platform string
}

// Sources returns a plan for each of the sandbox's containers, its own first, that says how the container's image is had.
func (s Spec) Sources() []plan.Plan {
	all := []plan.Plan{s.Plan}
	for _, name := range slices.Sorted(maps.Keys(s.Plan.Services)) {
		all = append(all, s.Plan.ForService(name))
	}
	return all
}

// NeededImages returns what the sandbox and its services run, and what their Dockerfiles read when they are built on the
// platform builder, which may be empty. If it cannot read a Dockerfile, it returns the rest together with the error.
func (s Spec) NeededImages(builder string) (needed []NeededImage, failed error) {
	for _, p := range s.Sources() {
		if p.Dockerfile == "" {
			if p.Image != "" {
				needed = append(needed, NeededImage{p.Image, p.Platform})
			}
			continue
		}
		source := buildctx.Of(p, s.TaskDir)
		source.Builder = builder
		bases, err := source.Bases()
		if err != nil {
			failed = fmt.Errorf("cannot tell the base images of %s: %w", p.Dockerfile, err)
		}
		for _, base := range bases {
			needed = append(needed, NeededImage{base.Name, base.Platform})
		}
	}
	return needed, failed
}
