package container

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/galley/galley/providers"
)

// Service is a container beside a sandbox, as one of [providers.Group]'s. Most are never entered and some have no shell,
// so it is opened only when it is first needed.
type Service struct {
	container Container
	name      string

	mu     sync.Mutex
	opened *Sandbox
}

// NewService takes a running container, which the caller deletes.
func NewService(name string, c Container) *Service { return &Service{container: c, name: name} }

func (s *Service) open(ctx context.Context) (_ *Sandbox, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened == nil {
		// It gets no channel, which would stay among the service's processes.
		if s.opened, err = Open(ctx, struct{ Container }{s.container}, providers.Spec{}); err != nil {
			return nil, fmt.Errorf("the service %s: %w", s.name, err)
		}
	}
	return s.opened, nil
}

// ID implements [providers.Sandbox].
func (s *Service) ID() string { return s.container.ID() }

// Path implements [providers.Sandbox].
func (s *Service) Path(path string) string { return path }

// Exec implements [providers.Sandbox].
func (s *Service) Exec(ctx context.Context, cmd providers.Command) (providers.Exit, error) {
	sb, err := s.open(ctx)
	if err != nil {
		return providers.Exit{}, err
	}
	cmd.NoProfile = true
	return sb.Exec(ctx, cmd)
}

// Processes implements [providers.Sandbox].
func (s *Service) Processes(ctx context.Context) (int, error) {
	sb, err := s.open(ctx)
	if err != nil {
		return 0, err
	}
	return sb.Processes(ctx)
}

// Kill implements [providers.Sandbox].
func (s *Service) Kill(ctx context.Context) error {
	sb, err := s.open(ctx)
	if err != nil {
		return err
	}
	return sb.Kill(ctx)
}

// Upload implements [providers.Sandbox].
func (s *Service) Upload(ctx context.Context, archive io.Reader) error {
	return (&Sandbox{container: s.container}).Upload(ctx, archive)
}

// Download implements [providers.Sandbox].
func (s *Service) Download(ctx context.Context, path string, archive io.Writer) error {
	return (&Sandbox{container: s.container}).Download(ctx, path, archive)
}

// Close implements [providers.Sandbox]. The service ends with its sandbox.
func (s *Service) Close(context.Context) error { return nil }
