package docker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/image"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker/daemon"
)

// readyImage is an image that the engine holds. Containers start from its id, since its name may move to another.
type readyImage struct {
	key, ref, id string // the first is its place in provider.images
	platform     ocispec.Platform
	entrypoint   []string
	config       imageConfig
	// origins are the image itself, and the bases that it was built from.
	origins []providers.Image
}

func (s *sandbox) Images() []providers.Image {
	all := slices.Clone(s.image.origins)
	for _, name := range slices.Sorted(maps.Keys(s.group.members)) {
		for _, found := range s.group.members[name].image.origins {
			if found.Name != "" && !slices.ContainsFunc(all, func(known providers.Image) bool { return known.Name == found.Name }) {
				all = append(all, found)
			}
		}
	}
	return all
}

func (p *provider) FindImage(ctx context.Context, name string) (providers.Image, bool) {
	if inUse, ok := p.named.Load(name); ok {
		return inUse.(providers.Image), true
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	found, err := p.daemon.ImageInspect(ctx, name)
	return daemon.Origin(name, found), err == nil
}

func (p *provider) Platform() string { return p.daemon.Platform }

func (p *provider) PullImage(ctx context.Context, image providers.NeededImage, progress func(string)) (pulled bool, err error) {
	platform, err := platformOf(plan.Plan{Platform: image.Platform})
	if err != nil {
		return false, err
	}
	ctx, done := p.whileAnswering(ctx)
	_, err = p.fetchImage(ctx, image.Name, platform, func(note string) {
		pulled = true
		progress(note)
	})
	p.arrived(ctx, daemon.ImageKey(image.Name), nil)
	return pulled && err == nil, done(explainFull(err))
}

func (p *provider) PruneImages(ctx context.Context, dryRun bool) ([]providers.PrunedImage, error) {
	ctx, done := p.whileAnswering(ctx)
	pruned, err := p.daemon.PruneAll(ctx, dryRun)
	return pruned, done(err)
}

func (p *provider) Prefetch(ctx context.Context, spec providers.Spec) {
	for _, spec.Plan = range spec.Sources() {
		ctx, done := p.whileAnswering(ctx)
		_, err := p.image(ctx, spec)
		_ = done(err)
	}
}

// image is findImage, tried again if the disk was full and finished images could be removed.
func (p *provider) image(ctx context.Context, spec providers.Spec) (*readyImage, error) {
	image, err := p.findImage(ctx, spec)
	if daemon.IsDiskFull(err) && p.freeAll(ctx, spec.Note) {
		image, err = p.findImage(ctx, spec)
	}
	p.arrived(ctx, keyOf(spec.Plan, spec.TaskDir), image)
	return image, explainFull(err)
}

func explainFull(err error) error {
	if daemon.IsDiskFull(err) {
		return fmt.Errorf("%w (galley images prune removes the images that galley has fetched)", err)
	}
	return err
}

// findImage pulls or builds the plan's source, once however many sandboxes ask.
func (p *provider) findImage(ctx context.Context, spec providers.Spec) (*readyImage, error) {
	platform, err := platformOf(spec.Plan)
	if err != nil {
		return nil, plan.Faultf(plan.FaultImage, "%w", err)
	}
	if ref := spec.Plan.Image; spec.Plan.Dockerfile == "" {
		key := ref + " " + platform
		return p.images.Get(ctx, key, func() (*readyImage, error) {
			found, err := p.fetchImage(ctx, ref, platform, spec.Note)
			if err != nil {
				return nil, err
			}
			p.named.Store(ref, daemon.Origin(ref, found))
			return newImage(key, ref, found, daemon.Origin(ref, found)), nil
		})
	}

	source := p.daemon.ContextOf(spec.Plan, spec.TaskDir, platform)
	content, err := source.Tag()
	if err != nil {
		return nil, plan.Faultf(plan.FaultImage, "reading the build context of %s: %w", source.Dockerfile(), err)
	}
	return p.images.Get(ctx, content, func() (*readyImage, error) { return p.build(ctx, source, content, spec.Note) })
}

func newImage(key, ref string, found image.InspectResponse, origins ...providers.Image) *readyImage {
	ready := &readyImage{key: key, ref: ref, id: found.ID, platform: platformOfImage(found), origins: origins}
	if found.Config != nil {
		ready.entrypoint, ready.config = found.Config.Entrypoint, configOf(found)
	}
	return ready
}

// forget has the next sandbox look for an image anew.
func (p *provider) forget(image *readyImage) {
	p.images.Forget(image.key)
	p.named.Delete(image.ref)
}

// build tags the image by its content and its bases' ids, so that it is built again if either changes.
func (p *provider) build(ctx context.Context, source daemon.BuildContext, content string, note func(string)) (*readyImage, error) {
	bases, err := p.daemon.Bases(ctx, &source, note)
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	var origins []providers.Image
	for _, base := range bases {
		fmt.Fprintln(sum, base.Found.ID)
		origins = append(origins, daemon.Origin(base.Name, base.Found))
	}
	tag := fmt.Sprintf("%s-%x", content, sum.Sum(nil)[:6])
	built, err := p.daemon.Build(ctx, source, tag, note)
	if err != nil {
		return nil, err
	}
	return newImage(content, tag, built, append([]providers.Image{{ID: built.ID}}, origins...)...), nil
}
