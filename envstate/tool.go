package envstate

import (
	"context"
	"errors"
	"fmt"

	"github.com/galley/galley/envstate/internal/backend"
	"github.com/galley/galley/envstate/internal/files"
)

// CreateTool creates the Tool that sandbox.yaml describes, records its id there, and waits until it is ready. If an id
// is recorded already, it only waits.
func (p Project) CreateTool(ctx context.Context) (*Tool, error) {
	config, unlock, err := p.lockConfig(ctx, "sandbox create")
	if err != nil {
		return nil, err
	}
	defer unlock()
	site, siteErr := config.Site()
	spec, specErr := config.Tool()
	record, recordErr := config.ToolRecord()
	id := record.ID
	if id != "" {
		specErr = nil
	}
	if err := errors.Join(siteErr, specErr, recordErr); err != nil {
		p.warnOfSlips(config)
		return nil, refuse(err)
	}
	b, err := p.open(ctx, site)
	if err != nil {
		return nil, err
	}
	defer b.Close()

	if record.Site.Backend != "" && record.Site != b.Site() {
		return nil, refusef("%s records Tool %s %s, and now asks for one %s: run `galley sandbox delete` first, or "+
			"remove self_host.sandbox.created if that Tool was never made", files.ConfigPath(p.Dir), record.Label(),
			where(record.Site), where(b.Site()))
	}
	if id != "" {
		p.notef("%s names Tool %s already, so no other is created", files.ConfigPath(p.Dir), id)
	} else {
		p.notef("creating a Tool from %s %s", spec.Image, where(b.Site()))
		p.warnOfSlips(config)
		spec.Name = record.Pending
		if id, err = createTool(ctx, b, config, spec); err != nil {
			return nil, errors.New(backend.Redact(err.Error(), spec.Env))
		}
	}
	tool, err := p.readyTool(ctx, b, id)
	return &Tool{ID: id, Status: tool.Status, ImageURL: tool.Image}, err
}

// createTool takes up the request under spec.Name, if there was one.
func createTool(ctx context.Context, b backend.Backend, config *files.Config, spec backend.ToolSpec) (id string, err error) {
	if spec.Name == "" {
		spec.Name = newName("tool")
	} else {
		id, err = b.FindTool(ctx, spec.Name)
	}
	if err == nil && id == "" {
		if err = config.RecordTool(files.ToolRecord{Pending: spec.Name, Site: b.Site()}); err == nil {
			id, err = b.CreateTool(ctx, spec)
		}
	}
	if err != nil {
		return "", err
	}
	return id, config.RecordTool(files.ToolRecord{ID: id, Site: b.Site()})
}

func (p Project) readyTool(ctx context.Context, b backend.Backend, id string) (backend.Resource, error) {
	tool, err := p.await(ctx, "Tool "+id, func() (backend.Resource, error) { return b.Tool(ctx, id) }, settled)
	if err == nil && tool.Status != backend.Ready {
		err = fmt.Errorf("%s %s: check the id, or make another with `galley sandbox delete` and `galley sandbox create`",
			describe("Tool "+id, tool), where(b.Site()))
	}
	return tool, err
}

// DeleteTool deletes the Tool that sandbox.yaml records, if confirm, which is told what will go, returns nil.
func (p Project) DeleteTool(ctx context.Context, confirm func(what string) error) error {
	config, unlock, err := p.lockConfig(ctx, "sandbox delete")
	if err != nil {
		return err
	}
	defer unlock()
	site, siteErr := config.Site()
	record, recordErr := config.ToolRecord()
	if record.Site.Backend != "" { // wherever the settings now point
		site, siteErr = record.Site, nil
	}
	id := record.ID
	state, stateErr := files.LoadState(p.Dir)
	if err := errors.Join(siteErr, recordErr, stateErr); err != nil {
		return refuse(err)
	}
	if record.Label() == "" {
		p.notef("%s records no Tool, so there is nothing to delete", files.ConfigPath(p.Dir))
		return nil
	}
	for _, runtime := range append(state.Previous, state.Runtime) {
		if id != "" && runtime.ToolID == id {
			return refusef("Tool %s is in use by Runtime %s: run `galley env delete` first", id, label(runtime))
		}
	}
	b, err := p.open(ctx, site)
	if err != nil {
		return err
	}
	defer b.Close()
	if id == "" {
		if id, err = b.FindTool(ctx, record.Pending); err != nil {
			return err
		}
	}
	if id != "" {
		if err := confirm(fmt.Sprintf("Tool %s %s", id, where(b.Site()))); err != nil {
			return refuse(err)
		}
		before, err := b.Tool(ctx, id)
		if err != nil {
			return err
		}
		if err := b.DeleteTool(ctx, id); err != nil {
			return err
		}
		p.noteDeleted("Tool "+id, before, b.Site())
	}
	return config.RecordTool(files.ToolRecord{})
}
