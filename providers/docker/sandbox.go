package docker

import (
	"context"

	"github.com/docker/docker/api/types/network"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/docker/daemon"
	"github.com/galley/galley/providers/internal/container"
)

// sandbox adds [providers.NetworkSwitcher] to what every container has.
type sandbox struct {
	*container.Sandbox
	daemon *daemon.Daemon
	// public is the Docker network for that mode, and joined the one that the container is on.
	public, joined string
}

func (s *sandbox) networkFor(n plan.Network) string {
	if n.Mode == plan.Public || n.Mode == "" {
		return s.public
	}
	return network.NetworkNone
}

func (s *sandbox) SetNetwork(ctx context.Context, n plan.Network) error {
	next := s.networkFor(n)
	if next == s.joined {
		return nil
	}
	err := s.daemon.NetworkDisconnect(ctx, s.joined, s.ID(), false)
	if err == nil {
		err = s.daemon.NetworkConnect(ctx, next, s.ID(), nil)
	}
	if err != nil {
		return engineFault("changing the container's network", err)
	}
	s.joined = next
	return nil
}
