package docker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	api "github.com/docker/docker/api/types/container"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker/daemon"
)

// room is what is known of the space on the engine's disk. Its API does not tell, and the disk may be in a VM or on another
// machine, so the figures come from inside containers: from each sandbox as it starts, or else from a helper.
type room struct {
	// deciding is held while room is counted and made, so that no room is promised twice.
	deciding sync.Mutex
	// earlier is the size of the largest image that an earlier galley fetched for these runs, which sizing finds.
	earlier int64
	sizing  sync.Once

	mu sync.Mutex
	// free is as of seen, less the images that have come since. total is 0 until a helper has looked.
	free, total int64
	seen        time.Time
	// exact is true if no image has come or gone since.
	exact bool
}

const (
	// mostMargin is the most room that is kept for what sandboxes write. A small disk keeps a fifth of its size.
	mostMargin = 10 << 30
	// usualImage stands for the size of an image until the first has come. One of SWE-bench's is a little smaller.
	usualImage = 4 << 30
	// bytesPerInode lets a disk that is short of inodes count as short of room. It is ext4's default.
	bytesPerInode = 16 << 10
)

func (r *room) saw(freeBytes, freeInodes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.free, r.seen, r.exact = min(freeBytes, min(freeInodes, 1<<40)*bytesPerInode), time.Now(), true
}

// changed is told of an image that has come, with its size, or that has gone, with 0: only a look tells what that freed.
func (r *room) changed(bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.free, r.exact = r.free-bytes, false
}

func (r *room) age() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.seen)
}

// isFresh reports whether another look would tell nothing new.
func (r *room) isFresh() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.exact && r.total > 0 && time.Since(r.seen) < 2*time.Second
}

// fits reports whether there is room for so many more images, of which none is larger than largest if that is known.
func (r *room) fits(images int, largest int64, spare bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if largest == 0 {
		largest = min(usualImage, r.free/3) // which has a small disk take one at first
	}
	need := int64(images+1) * largest // a pull holds its downloads beside what it has unpacked
	if spare && r.total > 0 {
		need += min(mostMargin, r.total/5)
	} else if spare {
		need += mostMargin
	}
	return r.free > need
}

func (p *provider) ReserveRoom(ctx context.Context, spare bool, specs ...providers.Spec) bool {
	if len(specs) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	missing := p.missing(ctx, specs)
	if len(missing) == 0 && !p.needs.hasFinished() {
		return true
	}
	p.room.deciding.Lock()
	defer p.room.deciding.Unlock()
	fits := func(spare bool) bool { return p.room.fits(p.needs.countWith(missing), p.largest(), spare) }
	if !fits(true) || p.room.age() > time.Minute {
		finished := p.finished()
		if len(missing)+len(finished) == 0 {
			return true
		}
		// Where the room cannot be told, a pull that finds the disk full makes its own.
		if !p.measure(ctx, specs[0].Labels) {
			return true
		}
		for _, m := range finished {
			if fits(true) || p.free(ctx, m, specs[0].Note) && !p.measure(ctx, specs[0].Labels) {
				break
			}
		}
	}
	return p.needs.await(missing, fits(spare))
}

// largest is the size of the largest image of the provider's runs so far. Those that an earlier galley fetched count, as
// before a resume, but not those of other benchmarks.
func (p *provider) largest() int64 {
	p.room.sizing.Do(func() {
		made, _ := p.daemon.Made()
		for _, m := range made {
			if p.needs.knows(m) {
				p.room.earlier = max(p.room.earlier, m.Bytes)
			}
		}
	})
	return max(p.room.earlier, p.daemon.Largest())
}

// measure has a helper look at the disk, and reports whether it could tell.
func (p *provider) measure(ctx context.Context, labels map[string]string) bool {
	if p.room.isFresh() {
		return true
	}
	h, err := p.startHelper(ctx, "disk", labels, &api.HostConfig{NetworkMode: "none"})
	if daemon.IsDiskFull(err) {
		p.room.saw(0, 0)
		return true
	} else if err != nil {
		return false
	}
	defer h.remove(ctx) //nolint:errcheck // it also goes by itself, once its stream ends
	defer context.AfterFunc(ctx, h.hangUp)()
	total, freeBytes, freeInodes, err := h.Disk()
	if err != nil || total == 0 {
		return false
	}
	p.room.saw(freeBytes, freeInodes)
	p.room.mu.Lock()
	defer p.room.mu.Unlock()
	p.room.total = total
	return true
}

// finished returns the images that galley pulled or built, and that this provider's runs have finished with.
func (p *provider) finished() []daemon.Made {
	made, _ := p.daemon.Made() // without a record no image is galley's, and a pull says why
	made = p.needs.finishedAmong(made)
	// A base frees nothing while an image that was built on it is there.
	slices.SortStableFunc(made, func(a, b daemon.Made) int { return min(len(b.Dockerfile), 1) - min(len(a.Dockerfile), 1) })
	return made
}

// free reports whether it has removed the image.
func (p *provider) free(ctx context.Context, m daemon.Made, note func(string)) bool {
	pruned, err := p.daemon.Prune(ctx, m.ID, false)
	if pruned.Removed {
		p.room.changed(0)
		note("removed the finished image " + pruned.Name + ", to make room")
	} else if err != nil && ctx.Err() == nil {
		note(fmt.Sprintf("could not remove the finished image %s: %v", m.Names[0], err))
	}
	return pruned.Removed
}

// freeAll is for a disk that has filled after all. It reports whether it has removed anything.
func (p *provider) freeAll(ctx context.Context, note func(string)) (freed bool) {
	p.room.deciding.Lock()
	defer p.room.deciding.Unlock()
	for _, m := range p.finished() {
		freed = p.free(ctx, m, note) || freed
	}
	return freed
}
