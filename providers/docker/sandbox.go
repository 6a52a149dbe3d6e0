package docker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/container"
)

// sandbox adds [providers.Group], [providers.NetworkSwitcher], [providers.Witness] and [providers.FileKeeper] to what every container has.
type sandbox struct {
	*container.Sandbox
	running *running
	image   *readyImage
	disk    *diskWatch
	group   *group
}

var _ providers.Listener = (*sandbox)(nil)

// begin makes a sandbox whose container has been opened ready for use.
func (s *sandbox) begin(ctx context.Context, m *member) error {
	c := s.running
	state, err := c.state(ctx)
	if err != nil {
		return c.explain(ctx, "reading the container's state", err)
	}
	c.started = state.StartedAt
	if disk := s.DiskAtStart; disk.Known {
		c.provider.room.saw(disk.FreeBytes, disk.FreeInodes)
	}
	if s.DiskAtStart.Full() {
		return diskFull()
	}
	if s.group.params.IgnoreEntrypoint && len(m.Command) == 0 { // which leaves nothing to wait for
		return nil
	}
	config := s.image.config
	return config.healthWith(m.name, m.Container).Wait(ctx, s.Probe(cmp.Or(m.User, config.user), cmp.Or(m.WorkingDir, config.dir)), s.group.spec.Note)
}

func (s *sandbox) Stalled(since time.Time) time.Duration {
	return s.running.provider.pulse.stalled(since)
}

func (s *sandbox) Disturbed(ctx context.Context) error {
	if death := s.running.dead(ctx); death != nil && plan.AsFault(death, plan.FaultInternal).Transient {
		return death
	}
	for _, m := range s.group.members {
		if m.uplink != nil && m.uplink.isLost() || m.holder != nil && m.holder.dead(ctx) != nil {
			return errHelperLost
		}
	}
	return s.disk.check(ctx)
}

func (s *sandbox) Close(ctx context.Context) error {
	s.disk.stop()
	return errors.Join(s.Sandbox.Close(ctx), s.group.removeRest(ctx))
}
