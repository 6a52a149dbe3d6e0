package envstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galley/galley/envstate/internal/backend"
)

var errTimeout = errors.New("gave up waiting")

// await asks for a resource until done accepts it, and tells of each change. It returns the last answer.
func (p Project) await(
	ctx context.Context, what string, get func() (backend.Resource, error), done func(backend.Resource) bool,
) (backend.Resource, error) {
	start, timeout := time.Now(), cmp.Or(p.Timeout, DefaultTimeout)
	told, toldAt := "", start
	for delay := 100 * time.Millisecond; ; delay = min(delay*3/2, 3*time.Second) {
		r, err := get()
		if err != nil || done(r) {
			return r, err
		}
		if line := describe(what, r); line != told || time.Since(toldAt) > 30*time.Second {
			p.notef("%s (%s)", line, time.Since(start).Round(time.Second))
			told, toldAt = line, time.Now()
		}
		if time.Since(start) >= timeout {
			return r, fmt.Errorf("%w after %s: %s", errTimeout, timeout, told)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return r, context.Cause(ctx)
		}
	}
}

// settled reports whether more waiting would not make a resource ready.
func settled(r backend.Resource) bool {
	return r.Status == backend.Ready || r.Failed() || r.Gone() || r.Status == "Deleting"
}

func describe(what string, r backend.Resource) string {
	text := what + " is " + cmp.Or(r.Status, "of unknown status")
	if r.Gone() {
		return what + " does not exist"
	} else if r.Failed() {
		text = what + " has failed"
	}
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}
