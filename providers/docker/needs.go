package docker

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	cerrdefs "github.com/containerd/errdefs"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker/daemon"
)

var _ providers.ImageKeeper = (*provider)(nil)

// needs follows the images that the provider's runs hold, each by the key of its name or its Dockerfile.
type needs struct {
	mu   sync.Mutex
	held map[string]*need
	// awaited are the keys that have been promised room, and have not come yet.
	awaited map[string]bool
	// finished are the keys and ids of the images that have been released.
	finished map[string]bool
}

type need struct {
	holders int
	atHand  bool
	// ids are the images that the key has stood for, with the release of each one's hold. A Dockerfile's path does not
	// lead to an image that was built from a copy of it.
	ids map[string]func()
}

func newNeeds() *needs {
	return &needs{held: map[string]*need{}, awaited: map[string]bool{}, finished: map[string]bool{}}
}

func keyOf(source plan.Plan, taskDir string) string {
	if source.Dockerfile != "" {
		return daemon.DockerfileKey(filepath.Join(taskDir, source.Dockerfile))
	}
	return daemon.ImageKey(source.Image)
}

func (p *provider) HoldImages(ctx context.Context, specs ...providers.Spec) (release func()) {
	var keys []string
	for _, spec := range specs {
		for _, source := range spec.Sources() {
			keys = append(keys, keyOf(source, spec.TaskDir))
		}
		needed, _ := spec.NeededImages(p.Platform()) // the build will say what is wrong
		for _, image := range needed {
			keys = append(keys, daemon.ImageKey(image.Name))
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	letGo := p.daemon.Hold(ctx, keys...)
	p.needs.hold(keys)
	return func() {
		letGo()
		p.needs.release(keys)
	}
}

func (n *needs) hold(keys []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, key := range keys {
		if n.held[key] == nil {
			n.held[key] = &need{ids: map[string]func(){}}
		}
		n.held[key].holders++
	}
}

func (n *needs) release(keys []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, key := range keys {
		held := n.held[key]
		if held.holders--; held.holders > 0 {
			continue
		}
		for id, letGo := range held.ids {
			letGo()
			n.finished[id] = true
		}
		n.finished[key] = true
		delete(n.held, key)
		delete(n.awaited, key)
	}
}

// arrived is told when a fetch ends, with the image if a sandbox is to start from it.
func (p *provider) arrived(ctx context.Context, key string, image *readyImage) {
	n, size := p.needs, p.daemon.Largest()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.awaited[key] {
		delete(n.awaited, key)
		p.room.changed(size)
	}
	if held := n.held[key]; held != nil && image != nil && held.ids[image.id] == nil {
		held.atHand, held.ids[image.id] = true, p.daemon.Hold(ctx, image.id)
	}
}

func (p *provider) HasImages(ctx context.Context, specs ...providers.Spec) bool {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	return len(p.missing(ctx, specs)) == 0
}

// missing returns the keys of the held images that the engine is known to lack. A Dockerfile counts as built if galley has built
// one at its path, which spares reading its context.
func (p *provider) missing(ctx context.Context, specs []providers.Spec) (keys []string) {
	for _, spec := range specs {
		for _, source := range spec.Sources() {
			key := keyOf(source, spec.TaskDir)
			if !p.needs.inDoubt(key) || slices.Contains(keys, key) {
				continue
			}
			var lacks bool
			if source.Dockerfile != "" {
				lacks = !p.builtBefore()[key]
			} else {
				_, err := p.daemon.ImageInspect(ctx, source.Image)
				lacks = cerrdefs.IsNotFound(err)
			}
			if lacks {
				keys = append(keys, key)
			} else {
				p.needs.found(key)
			}
		}
	}
	return keys
}

// dockerfiles returns the keys of those that the record has an image of.
func (p *provider) dockerfiles() map[string]bool {
	made, _ := p.daemon.Made()
	keys := map[string]bool{}
	for _, m := range made {
		keys[m.Dockerfile] = true
	}
	return keys
}

func (n *needs) inDoubt(key string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.held[key] != nil && !n.held[key].atHand
}

func (n *needs) found(key string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if held := n.held[key]; held != nil {
		held.atHand = true
	}
}

// countWith returns how many images are on their way, if these are too.
func (n *needs) countWith(keys []string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	count := len(n.awaited)
	for _, key := range keys {
		if !n.awaited[key] {
			count++
		}
	}
	return count
}

// await promises room to the images if they fit, and reports whether all of them now have a promise.
func (n *needs) await(keys []string, fit bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, key := range keys {
		if held := n.held[key]; held == nil || held.atHand || n.awaited[key] {
			continue
		} else if !fit {
			return false
		}
		n.awaited[key] = true
	}
	return true
}

func (n *needs) hasFinished() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.finished) > 0
}

func (n *needs) knows(m daemon.Made) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(m.Keys(), func(key string) bool { return n.finished[key] || n.held[key] != nil })
}

func (n *needs) finishedAmong(made []daemon.Made) []daemon.Made {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(made, func(m daemon.Made) bool {
		return !slices.ContainsFunc(m.Keys(), func(key string) bool { return n.finished[key] }) ||
			slices.ContainsFunc(m.Keys(), func(key string) bool { return n.held[key] != nil })
	})
}
