package daemon

import (
	"context"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/versions"
)

// withItsCache runs remove, which removes an image, and then frees that image's layers in BuildKit's cache, where they would
// go on taking room. The cache does not say whose a layer is, but it does say which layers some image has. So this image's own are
// those of which that stops being true.
func (d *Daemon) withItsCache(ctx context.Context, remove func() error) error {
	before := d.cachedLayers(ctx)
	if err := remove(); err != nil || len(before) == 0 {
		return err
	}
	var freed []string
	for id, inImage := range d.cachedLayers(ctx) {
		if before[id] && !inImage {
			freed = append(freed, id)
		}
	}
	if freed != nil {
		// The filter is a regular expression. If the call fails, the image is gone all the same.
		_, _ = d.BuildCachePrune(ctx, build.CachePruneOptions{Filters: filters.NewArgs(filters.Arg("id", strings.Join(freed, "|")))})
	}
	return nil
}

// cachedLayers tells of each layer in the cache whether an image has it.
func (d *Daemon) cachedLayers(ctx context.Context) map[string]bool {
	if d.Podman || versions.LessThan(d.ClientVersion(), "1.42") { // which would measure every container and volume too
		return nil
	}
	usage, _ := d.DiskUsage(ctx, types.DiskUsageOptions{Types: []types.DiskUsageObject{types.BuildCacheObject}})
	layers := map[string]bool{}
	for _, layer := range usage.BuildCache {
		layers[layer.ID] = layer.Shared
	}
	return layers
}
