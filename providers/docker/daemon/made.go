package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/system"
)

// making is what a connection knows of the images that it adds to the engine.
type making struct {
	mu sync.Mutex
	// others are the ids that the engine had before the first one, but for galley's own. A new name for one of them, as
	// from a mirror or from the builder's cache, does not make it galley's.
	others  map[string]bool
	largest int64
}

// KeepRecord has the images that d pulls or builds from now on recorded as galley's, and so open to [Daemon.Prune].
func (d *Daemon) KeepRecord(engine system.Info) { d.record = recordOf(engine, d.Podman) }

// Made returns the images in the record, oldest first. Some may be gone, or have become the user's.
func (d *Daemon) Made() ([]Made, error) { return d.record.read() }

// Largest is the size of the largest image that d has pulled or built, or 0.
func (d *Daemon) Largest() int64 {
	d.making.mu.Lock()
	defer d.making.mu.Unlock()
	return d.making.largest
}

func (m *making) noteSize(size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.largest = max(m.largest, size)
}

// DockerfileKey is what a hold knows a built image by before it has a name.
func DockerfileKey(path string) string {
	path, _ = filepath.Abs(path) // which fails only in a folder that has been removed
	return path
}

// recording records the image that fetch gives the name ref, which was built from the Dockerfile with this key, if any. The
// error is fetch's: a run goes on without its record, and note is told.
func (d *Daemon) recording(ctx context.Context, ref, dockerfile string, note func(string), fetch func() error) (size int64, _ error) {
	if d.record == "" {
		return 0, fetch()
	}
	others, recordErr := d.othersImages(ctx)
	before, _ := d.ImageInspect(ctx, ref) // one for another platform may have the name
	if err := fetch(); err != nil {
		return 0, err
	}
	// The image has come, so it is recorded even if the caller has just given up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	if found, err := d.ImageInspect(ctx, ref); recordErr == nil && err == nil {
		size = d.sizeOf(ctx, ref, found)
		recordErr = d.record.change(ctx, found.ID, func(m *Made) error {
			if m.ID == "" && (others[found.ID] || others[before.ID] || before.ID == found.ID) {
				return nil
			} else if m.ID == "" {
				*m = Made{ID: found.ID, Dockerfile: dockerfile}
			}
			if key := ImageKey(ref); !slices.Contains(m.Names, key) {
				m.Names = append(m.Names, key)
			}
			m.Tagged, m.Bytes = found.Metadata.LastTagTime, size
			return nil
		})
	}
	if recordErr != nil {
		note(fmt.Sprintf("galley will never remove %s, as it could not record it: %v", ref, recordErr))
	}
	return size, nil
}

func (d *Daemon) othersImages(ctx context.Context) (map[string]bool, error) {
	d.making.mu.Lock()
	defer d.making.mu.Unlock()
	if d.making.others != nil {
		return d.making.others, nil
	}
	listed, err := d.ImageList(ctx, image.ListOptions{All: true})
	if err != nil {
		return nil, err
	}
	ours, err := d.Made()
	if err != nil {
		return nil, err
	}
	others := map[string]bool{}
	for _, found := range listed {
		others[found.ID] = true
	}
	for _, m := range ours {
		delete(others, m.ID)
	}
	d.making.others = others
	return others, nil
}

// sizeOf asks the engine's list, since on the containerd store an image's own size leaves out its unpacked layers.
func (d *Daemon) sizeOf(ctx context.Context, ref string, found image.InspectResponse) int64 {
	size := found.Size
	listed, _ := d.ImageList(ctx, image.ListOptions{Filters: filters.NewArgs(filters.Arg("reference", ref))})
	for _, same := range listed {
		size = max(size, same.Size)
	}
	return size
}
