package scheduler

import (
	"context"
	"time"
)

// queue gives out the jobs in their order, so many at once, while the provider's disk has room for their images. When room is
// short it first gives out those whose images are there, so that the images can go and none is fetched twice.
type queue struct {
	// todo has an empty job in place of each that has been taken, so that a long run holds only the tasks to come.
	todo []job
	// head is the place of the first job that has not been taken, and offered of the first that ahead has not been told of.
	head, offered int
	ahead         *prefetcher

	lots []*lot
	// begun are the lots whose images are there or on their way, oldest first.
	begun []*lot
	// wasShort is true once room has been short, and hasWaited once a job has had to wait for it.
	wasShort, hasWaited bool

	// running has a token for each job that is, and ended gets one when a job ends.
	running, ended chan struct{}
}

func newQueue(ctx context.Context, todo []job, width int) *queue {
	return &queue{
		todo: todo, offered: width, ahead: newPrefetcher(ctx, len(todo), width > 1), lots: formLots(ctx, todo),
		running: make(chan struct{}, width), ended: make(chan struct{}, 1),
	}
}

// next waits until another job may start. It returns false if there is none, or ctx has ended. One goroutine calls it.
func (q *queue) next(ctx context.Context) (job, bool) {
	if q.head == len(q.todo) {
		return job{}, false
	}
	q.running <- struct{}{} // which the jobs give up as ctx ends
	for pause := 200 * time.Millisecond; ctx.Err() == nil; pause *= 2 {
		if at, ok := q.choose(ctx); ok && ctx.Err() == nil {
			return q.take(at), true
		}
		// Room also comes with no job's end: as a sandbox's removal ends, or an image proves to be small.
		pause = min(pause, 10*time.Second)
		select {
		case <-ctx.Done():
		case <-q.ended:
			pause = 100 * time.Millisecond
		case <-time.After(pause):
		}
	}
	return job{}, false
}

// choose returns the place of the job to start, or false if the next must wait for room.
func (q *queue) choose(ctx context.Context) (int, bool) {
	first := q.todo[q.head]
	if first.reserveRoom(ctx, true) {
		return q.head, true
	}
	idle := len(q.running) == 1
	at, ok := q.firstBegun()
	if !q.wasShort || idle && !ok {
		q.wasShort = true
		q.findImages(ctx)
		at, ok = q.firstBegun()
	}
	if ok {
		return at, true
	}
	if idle {
		first.run.pool.Settle() // a sandbox that is being removed still keeps its image
	}
	// With nothing running no more room will come, and the provider's guess at an image's size may be too high.
	if first.reserveRoom(ctx, false) || idle {
		return q.head, true
	}
	if !q.hasWaited && ctx.Err() == nil {
		q.hasWaited = true
		first.run.Events.Note("the disk may be too small for more images at once, so " + first.Task.ID + " waits for room, as later tasks may")
	}
	return 0, false
}

// firstBegun returns the place of the next job of the oldest lot that has begun.
func (q *queue) firstBegun() (int, bool) {
	for ; len(q.begun) > 0; q.begun = q.begun[1:] {
		if at, ok := q.firstOf(q.begun[0]); ok {
			return at, true
		}
	}
	return 0, false
}

// findImages begins the lots whose images are at hand already, as after a resume.
func (q *queue) findImages(ctx context.Context) {
	for _, l := range q.lots {
		if at, ok := q.firstOf(l); ok && !l.begun.Load() && q.todo[at].hasImages(ctx) {
			q.begin(l)
		}
	}
}

func (q *queue) begin(l *lot) {
	if !l.begun.Swap(true) {
		q.begun = append(q.begun, l)
	}
}

// firstOf returns the place of a lot's first job that has not been taken.
func (q *queue) firstOf(l *lot) (int, bool) {
	for ; len(l.waiting) > 0; l.waiting = l.waiting[1:] {
		if at := l.waiting[0]; q.todo[at].Attempt != nil {
			return at, true
		}
	}
	return 0, false
}

func (q *queue) take(at int) job {
	j := q.todo[at]
	q.todo[at] = job{}
	q.begin(j.lot)
	for q.head < len(q.todo) && q.todo[q.head].Attempt == nil {
		q.head++
	}
	for ; q.offered < min(q.head+cap(q.running), len(q.todo)); q.offered++ {
		if next := q.todo[q.offered]; next.Attempt != nil {
			q.ahead.offer(next)
		}
	}
	return j
}

// done is called once for each job that next has given out, by any goroutine.
func (q *queue) done(j job) {
	if j.lot.left.Add(-1) == 0 {
		j.lot.release()
	}
	<-q.running
	select {
	case q.ended <- struct{}{}:
	default:
	}
}
