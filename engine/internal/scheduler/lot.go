package scheduler

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/providers"
)

// A lot is the jobs that need the same images of one provider: a task's attempts in every run, and those of the tasks that share
// its images. The images are held until the last of them is done.
type lot struct {
	// waiting are the places in the queue of its jobs, less some that have been taken.
	waiting []int
	// left counts the jobs that are not done.
	left    atomic.Int64
	release func()
	// begun is true once one of its jobs has been taken, or its images are known to be at hand.
	begun atomic.Bool
}

// formLots gives each job its lot, and returns them in the order of their first jobs.
func formLots(ctx context.Context, todo []job) (lots []*lot) {
	type key struct {
		link   *link
		images string
	}
	byKey, byTask := map[key]*lot{}, map[*attempt.Task]*lot{}
	for i, j := range todo {
		l := byTask[j.Task]
		if l == nil {
			specs := j.Task.Specs(nil)
			k := key{j.run.link, imagesOf(specs)}
			if l = byKey[k]; l == nil {
				l = &lot{release: func() {}}
				if images, ok := j.run.link.provider.(providers.ImageKeeper); ok {
					l.release = images.HoldImages(ctx, specs...)
				}
				byKey[k], lots = l, append(lots, l)
			}
			byTask[j.Task] = l
		}
		l.left.Add(1)
		todo[i].lot, l.waiting = l, append(l.waiting, i)
	}
	return lots
}

// imagesOf names the images and Dockerfiles that the sandboxes start from.
func imagesOf(specs []providers.Spec) string {
	var names strings.Builder
	for _, spec := range specs {
		for _, source := range spec.Sources() {
			names.WriteString("\n" + source.Image)
			if source.Dockerfile != "" {
				names.WriteString(filepath.Join(spec.TaskDir, source.Dockerfile))
			}
		}
	}
	return names.String()
}

// specs are the job's sandboxes, for a provider to get ready for.
func (j job) specs() []providers.Spec {
	specs := j.Task.Specs(j.run.Events.Note)
	for i := range specs {
		specs[i].Labels = j.run.pool.Labels()
	}
	return specs
}

// reserveRoom reports whether the provider has room for the images that the job lacks. See [providers.ImageKeeper].
func (j job) reserveRoom(ctx context.Context, spare bool) bool {
	images, ok := j.run.link.provider.(providers.ImageKeeper)
	return !ok || j.run.stopped.Load() || images.ReserveRoom(ctx, spare, j.specs()...)
}

func (j job) hasImages(ctx context.Context) bool {
	images, ok := j.run.link.provider.(providers.ImageKeeper)
	return ok && images.HasImages(ctx, j.specs()...)
}
