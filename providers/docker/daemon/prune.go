package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"

	"github.com/galley/galley/providers"
)

// Prune removes an image of the record unless someone uses it, or has made it their own. It returns no name for one that
// the engine no longer has.
func (d *Daemon) Prune(ctx context.Context, id string, dryRun bool) (pruned providers.PrunedImage, _ error) {
	err := d.record.change(ctx, id, func(m *Made) error {
		if len(m.Names) == 0 { // another galley was first
			return nil
		}
		found, err := d.ImageInspect(ctx, id)
		if cerrdefs.IsNotFound(err) {
			*m = Made{}
			return nil
		}
		pruned = providers.PrunedImage{Name: familiar(m.Names[0]), ID: id, Bytes: m.Bytes}
		if err != nil {
			return err
		}
		if pruned.Kept = m.claimed(found); pruned.Kept != "" {
			if !dryRun {
				*m = Made{} // it stays theirs even if they take that name away again
			}
			return nil
		}
		if pruned.Kept, err = d.used(ctx, *m, found); pruned.Kept != "" || err != nil || dryRun {
			return err
		}
		if err := d.withItsCache(ctx, func() error { return d.remove(ctx, *m, found) }); cerrdefs.IsConflict(err) {
			pruned.Kept = "the engine needs it: " + err.Error()
			return nil
		} else if err != nil {
			return err
		}
		*m, pruned.Removed = Made{}, true
		return nil
	})
	if err != nil && !pruned.Removed {
		pruned.Kept = "it could not be removed"
	}
	return pruned, err
}

// claimed says how someone else has made the image their own, if they have.
func (m Made) claimed(found image.InspectResponse) string {
	for _, name := range found.RepoTags {
		if !slices.Contains(m.Names, ImageKey(name)) {
			return "it has been given the name " + name
		}
	}
	for _, name := range found.RepoDigests {
		if !slices.ContainsFunc(m.Names, func(ours string) bool { return repositoryOf(ours) == repositoryOf(name) }) {
			return "it has been given the name " + name
		}
	}
	// The time also changes when the image loses its name to a newer one, which leaves it galley's.
	if len(found.RepoTags) > 0 && !found.Metadata.LastTagTime.Equal(m.Tagged) {
		return "it has been pulled or tagged since"
	}
	return ""
}

// used says who is using the image, if anyone is.
func (d *Daemon) used(ctx context.Context, m Made, found image.InspectResponse) (string, error) {
	held, err := d.record.held()
	if err != nil {
		return "", err
	}
	keys := m.Keys()
	for _, name := range found.RepoDigests {
		keys = append(keys, ImageKey(name))
	}
	if slices.ContainsFunc(keys, func(key string) bool { return held[key] > 0 }) {
		return "a running galley needs it", nil
	}
	containers, err := d.ContainerList(ctx, container.ListOptions{All: true})
	for _, c := range containers {
		if c.ImageID == m.ID {
			return fmt.Sprintf("the container %.12s uses it", c.ID), nil
		}
	}
	return "", err
}

// remove never forces, and goes last by the id, so the engine itself refuses if a container or a name has just come.
func (d *Daemon) remove(ctx context.Context, m Made, found image.InspectResponse) error {
	// Podman keeps an image for each step of a build.
	options := image.RemoveOptions{PruneChildren: d.Podman && m.Dockerfile != ""}
	for _, name := range append(found.RepoTags[min(1, len(found.RepoTags)):], m.ID) {
		if _, err := d.ImageRemove(ctx, name, options); err != nil && !cerrdefs.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// PruneAll prunes every image of the record, the newest first, as a build comes after its bases.
func (d *Daemon) PruneAll(ctx context.Context, dryRun bool) (all []providers.PrunedImage, _ error) {
	made, err := d.Made()
	errs := []error{err}
	for _, m := range slices.Backward(made) {
		pruned, err := d.Prune(ctx, m.ID, dryRun)
		if pruned.Name == "" && err != nil { // the record failed, as it would for the rest
			return all, errors.Join(append(errs, err)...)
		} else if err != nil {
			errs = append(errs, fmt.Errorf("removing %s: %w", pruned.Name, err))
		}
		if pruned.Name != "" {
			all = append(all, pruned)
		}
		if pruned.Removed {
			time.Sleep(2 * lockPoll) // so that a run need not wait for all of the removals
		}
	}
	return all, errors.Join(errs...)
}

func familiar(key string) string {
	if named, err := reference.ParseDockerRef(key); err == nil {
		return reference.FamiliarString(named)
	}
	return key
}

func repositoryOf(ref string) string {
	if named, err := reference.ParseDockerRef(ref); err == nil {
		return named.Name()
	}
	return ref
}
