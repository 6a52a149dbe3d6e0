package envstate

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/galley/galley/envstate/internal/backend"
	"github.com/galley/galley/envstate/internal/files"
)

// Status asks for the statuses of the recorded Tool and Runtime, and saves them. While another command is at work on
// the project it saves nothing.
func (p Project) Status(ctx context.Context) (*State, error) {
	if !p.hasState() {
		return nil, refusef("%s does not exist: run `galley env create`", files.StatePath(p.Dir))
	}
	unlock, err := files.Lock(ctx, p.Dir, "env status")
	busy := errors.Is(err, files.ErrBusy)
	if err == nil {
		defer unlock()
	} else if !busy {
		return nil, refuse(err)
	}
	s, err := files.LoadState(p.Dir)
	if err != nil {
		return nil, refuse(err)
	}
	if err := p.findLost(ctx, &s.Runtime); err != nil {
		return nil, err
	}
	if s.Runtime.ID != "" {
		if err := p.refresh(ctx, s); err != nil {
			return nil, err
		}
	} else if !busy {
		const none = "there is no Runtime yet: run `galley env create`"
		p.note(none)
		if s.Status != statusFailed {
			s.Status, s.Error = statusNotReady, none
		}
	}
	if busy || !p.hasState() { // or deleted while this waited for the lock
		return withState(s, nil)
	}
	return withState(s, s.Save())
}

func (p Project) hasState() bool {
	_, err := os.Lstat(files.StatePath(p.Dir))
	return !errors.Is(err, os.ErrNotExist)
}

func (p Project) refresh(ctx context.Context, s *files.State) error {
	b, err := p.openFor(ctx, s.Runtime)
	if err != nil {
		return err
	}
	defer b.Close()
	runtime, err := b.Runtime(ctx, s.Runtime.ID)
	if err != nil {
		return err
	}
	tool := backend.Resource{Status: backend.NotFound}
	if s.Tool.ID = cmp.Or(s.Tool.ID, s.Runtime.ToolID, runtime.ToolID); s.Tool.ID != "" {
		if tool, err = b.Tool(ctx, s.Tool.ID); err != nil {
			return err
		}
	}
	observe(s, tool, runtime)
	return nil
}

// observe brings the state into line with what the back end reports.
func observe(s *files.State, tool, runtime backend.Resource) {
	s.Tool.Status, s.Tool.ImageURL = tool.Status, cmp.Or(tool.Image, s.Tool.ImageURL)
	s.Runtime.Status, s.Runtime.ImageURL = runtime.Status, cmp.Or(runtime.Image, s.Runtime.ImageURL)
	s.Runtime.ToolID = cmp.Or(runtime.ToolID, s.Runtime.ToolID)
	if settled(runtime) {
		s.Runtime.ClientToken = ""
	}
	var faults []string
	if tool.Status != backend.Ready {
		faults = append(faults, describe("Tool "+s.Tool.ID, tool))
	}
	if runtime.Status != backend.Ready {
		faults = append(faults, describe("Runtime "+s.Runtime.ID, runtime))
	}
	s.Error = strings.Join(faults, "; ")
	switch {
	case len(faults) == 0:
		s.Status = statusReady
	case tool.Failed() || runtime.Failed():
		s.Status = statusFailed
	case s.Runtime.ClientToken != "":
		s.Status, s.Error = statusCreating, ""
	default:
		s.Status = statusNotReady
	}
}

// findLost fills in the id of a Runtime that was asked for by name, if the request got through.
func (p Project) findLost(ctx context.Context, runtime *files.Runtime) error {
	if runtime.ID != "" || runtime.Name == "" {
		return nil
	}
	b, err := p.openFor(ctx, *runtime)
	if err != nil {
		return err
	}
	defer b.Close()
	runtime.ID, err = b.FindRuntime(ctx, runtime.Name)
	return err
}
