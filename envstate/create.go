package envstate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/galley/galley/envstate/internal/backend"
	"github.com/galley/galley/envstate/internal/files"
)

// CreateOptions are the flags of `galley env create`.
type CreateOptions struct {
	// ToolID overrides self_host.sandbox.id.
	ToolID string
	// ForceNew makes a Runtime although one is recorded. The old one runs on, and stays on record.
	ForceNew bool
}

// Create makes the Runtime, or finishes making the one that an earlier call began, and waits until it is ready.
// Once it has saved a state it returns that state, with an error too.
func (p Project) Create(ctx context.Context, options CreateOptions) (*State, error) {
	config, unlock, err := p.lockConfig(ctx, "env create")
	if err != nil {
		return nil, err
	}
	defer unlock()
	state, err := files.LoadState(p.Dir)
	if err != nil {
		return nil, refuse(err)
	}
	if r := state.Runtime; r.ID != "" && r.ClientToken == "" && !options.ForceNew {
		return nil, refusef("%s records Runtime %s already: see it with `galley env status`, remove it with "+
			"`galley env delete`, or pass --force-new to make another", files.StatePath(p.Dir), r.ID)
	}
	site, err := config.Site()
	if err != nil {
		return nil, refuse(err)
	}
	spec, err := config.Runtime(site, options.ToolID)
	if err == nil && files.IsPlaceholder(options.ToolID) {
		err = errors.New("--tool-id is a placeholder: pass the real id")
	}
	if err != nil {
		p.warnOfSlips(config)
		return nil, refuse(err)
	}
	b, err := p.open(ctx, site)
	if err != nil {
		return nil, err
	}
	defer b.Close()

	cost := "a billable Runtime, and may create an IAM role,"
	if site.Backend == backend.Docker {
		cost = "a Runtime, a container that is given the Docker socket and runs until it is deleted,"
	}
	p.notef("this creates %s %s, for Tool %s and environment %s",
		cost, where(b.Site()), spec.ToolID, spec.Env[backend.EnvEnvironmentID])
	p.warnOfSlips(config)

	c := creation{Project: p, backend: b, state: state, spec: spec}
	if err = c.begin(ctx); err != nil {
		return nil, refuse(err)
	}
	if err = c.finish(ctx); err == nil || ctx.Err() != nil { // an interrupted creation stays open
		return withState(state, err)
	}
	if errors.Is(err, errTimeout) {
		state.Status, state.Runtime.ClientToken = statusNotReady, ""
		err = fmt.Errorf("%w; watch it with `galley env status`", err)
	} else if state.Runtime.ID == "" {
		state.Status = statusFailed
	}
	state.Error = backend.Redact(err.Error(), spec.Env)
	return withState(state, errors.Join(errors.New(state.Error), state.Save()))
}

// creation is one run of Create. The record of the Runtime passes through three forms, each saved before the next
// step: a name and a token; those and an id; and, once the outcome is known, no token.
type creation struct {
	Project
	backend backend.Backend
	state   *files.State
	spec    backend.RuntimeSpec
}

// begin checks the Tool, and saves the name of the Runtime to be.
func (c *creation) begin(ctx context.Context) error {
	s := c.state
	if err := c.findLost(ctx, &s.Runtime); err != nil {
		return err
	}
	if s.Runtime.ID != "" && s.Runtime.ClientToken != "" {
		c.notef("an earlier command created Runtime %s, so no other is created", s.Runtime.ID)
		if s.Runtime.Site != c.backend.Site() || s.Runtime.ToolID != c.spec.ToolID {
			s.Runtime.ClientToken = ""
			return errors.Join(s.Save(), fmt.Errorf("its Runtime %s is %s, for Tool %s, unlike the one asked for now: "+
				"run `galley env delete`, or pass --force-new", s.Runtime.ID, where(s.Runtime.Site), s.Runtime.ToolID))
		}
		s.Status, s.Error = statusCreating, ""
		return s.Save()
	}
	tool, err := c.readyTool(ctx, c.backend, c.spec.ToolID)
	if err != nil {
		return err
	}
	if s.Runtime.ID != "" {
		s.Previous, s.Runtime, s.CreatedAt = append(s.Previous, s.Runtime), files.Runtime{}, ""
	}
	for _, old := range s.Previous {
		c.notef("warning: the old Runtime %s is kept: it still %s until `galley env delete` removes it", old.ID, burden(old))
	}
	if s.Status == statusFailed { // the request may have changed; the name alone rules out a twin
		s.Runtime.ClientToken = ""
	}
	s.Status, s.Error = statusCreating, ""
	s.Tool = files.Tool{ID: c.spec.ToolID, Status: tool.Status, ImageURL: tool.Image}
	s.Runtime = files.Runtime{
		Name: cmp.Or(s.Runtime.Name, newName("runtime")), ClientToken: cmp.Or(s.Runtime.ClientToken, rand.Text()),
		ToolID: c.spec.ToolID, ImageURL: c.spec.Image, Site: c.backend.Site(),
	}
	return s.Save()
}

func burden(runtime files.Runtime) string {
	if runtime.Backend == backend.Docker {
		return "runs and takes sessions"
	}
	return "costs money and takes sessions"
}

func (c *creation) finish(ctx context.Context) error {
	s := c.state
	if s.Runtime.ID == "" {
		if err := c.request(ctx); err != nil {
			return err
		}
	}
	runtime, err := c.await(ctx, "Runtime "+s.Runtime.ID, func() (backend.Resource, error) {
		r, err := c.backend.Runtime(ctx, s.Runtime.ID)
		r.Reason = backend.Redact(r.Reason, c.spec.Env)
		if err == nil && r.Status != s.Runtime.Status {
			s.Runtime.Status = r.Status
			err = s.Save()
		}
		return r, err
	}, settled)
	if err != nil {
		return err
	}
	tool, err := c.backend.Tool(ctx, s.Tool.ID)
	if err != nil {
		return err
	}
	if observe(s, tool, runtime); s.Status != statusReady {
		return errors.New(s.Error)
	}
	c.notef("Runtime %s is Ready", s.Runtime.ID)
	return s.Save()
}

func (c *creation) request(ctx context.Context) (err error) {
	s := c.state
	c.spec.Name, c.spec.Token, c.spec.CreatedRole = s.Runtime.Name, s.Runtime.ClientToken, s.CreatedRole
	err = c.backend.Prepare(ctx, &c.spec, func(role string) error {
		s.CreatedRole = role
		return s.Save()
	})
	if err != nil {
		return err
	}
	s.Runtime.RoleName, s.Runtime.ImageURL = c.spec.Role, c.spec.Image
	if err := s.Save(); err != nil {
		return err
	}
	c.notef("creating Runtime %s", c.spec.Name)
	if s.Runtime.ID, err = c.backend.CreateRuntime(ctx, c.spec); err != nil {
		return err
	}
	return s.Save()
}
