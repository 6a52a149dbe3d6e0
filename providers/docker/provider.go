// Package docker is the provider docker: a sandbox is a container on a Docker engine, made through the engine's API.
package docker

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/docker/docker/api/types/system"
	"golang.org/x/sync/semaphore"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker/daemon"
	"github.com/galley/galley/providers/internal/once"
	"github.com/galley/galley/providers/internal/settings"
)

// Driver opens the provider.
var Driver = providers.Driver{
	ID: "docker", Open: open,
	Fields: []string{
		providers.FieldBuild, providers.FieldBuildContext, providers.FieldBuildTarget,
		providers.FieldVolumeMounts, providers.FieldHostMounts, providers.FieldReadOnlyMounts,
		providers.FieldServices, providers.FieldCommand, providers.FieldContainer,
	},
}

type provider struct {
	daemon  *daemon.Daemon
	engine  system.Info
	images  once.Images[*readyImage] // by reference and platform, or by the content of a build
	named   sync.Map                 // the providers.Image that each reference stood for when it was first used
	checked once.Images[string]      // the warning, if any, about each mount and network
	gpus    gpus
	needs   *needs
	room    room
	pulse   *pulse
	helpers helpers
	// builtBefore returns the keys of the Dockerfiles that earlier galleys built.
	builtBefore func() map[string]bool
	// open ends at Close, and with it the streams to any containers that are kept.
	open   context.Context
	hangUp context.CancelFunc
}

func decode(given plan.Params) (settings.Docker, error) {
	params, err := settings.ReadDocker(given)
	if err != nil {
		return params, plan.Faultf(plan.FaultProvider, "provider_params: %w", err)
	}
	return params, nil
}

func open(ctx context.Context, given plan.Params) (providers.Provider, error) {
	params, err := decode(given)
	if err != nil {
		return nil, err
	}
	d, err := daemon.Connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	info, err := d.Info(ctx)
	if err == nil && info.OSType != "linux" {
		err = fmt.Errorf("it runs %s containers, and galley needs Linux ones", info.OSType)
	}
	if err != nil {
		d.Close()
		return nil, fmt.Errorf("the Docker engine at %s: %w", d.DaemonHost(), err)
	}
	p := &provider{daemon: d, engine: info, gpus: gpus{chosen: params.GPUs, choosing: semaphore.NewWeighted(1)}}
	d.KeepRecord(info)
	p.needs, p.builtBefore = newNeeds(), sync.OnceValue(p.dockerfiles)
	p.open, p.hangUp = context.WithCancel(context.Background())
	p.pulse = takePulse(p.open, d)
	return p, nil
}

func (p *provider) Check(ctx context.Context, spec providers.Spec) (warnings []string, err error) {
	if _, err := platformOf(spec.Plan); err != nil {
		return nil, err
	}
	params, err := decode(spec.Plan.ProviderParams)
	if err != nil {
		return nil, err
	}
	if warnings, err = p.checkShared(ctx, spec.Plan.Mounts, params); err != nil {
		return nil, err
	}
	if err := cmp.Or(p.checkAllowlist(spec, params), p.checkGroup(ctx, spec)); err != nil {
		return nil, err
	}
	unshared, err := p.checkCopies(spec)
	if err != nil {
		return nil, err
	}
	warnings = append(warnings, unshared...)
	r := spec.Plan.Resources
	if r.GPU > 0 {
		if _, err := p.enoughGPUs(ctx, r.GPU); err != nil {
			return nil, err
		}
	}
	if params.PidsLimit != nil && !p.engine.PidsLimit {
		warnings = append(warnings, "the Docker engine cannot enforce pids_limit")
	}
	if r.CPU > 0 && !p.engine.CPUCfsQuota {
		warnings = append(warnings, "the Docker engine cannot enforce resources.cpu")
	} else if r.CPU > float64(p.engine.NCPU) {
		warnings = append(warnings, fmt.Sprintf("the plan has %v CPUs, but the Docker engine has only %d to give", r.CPU, p.engine.NCPU))
	}
	if r.KillLimitMB() > 0 && !p.engine.MemoryLimit {
		warnings = append(warnings, "the Docker engine cannot enforce resources.memory_mb")
	} else if total := p.engine.MemTotal >> 20; r.MemoryMB > total {
		warnings = append(warnings, fmt.Sprintf("the plan has %d MiB of memory, but the Docker engine has only %d to give", r.MemoryMB, total))
	}
	return warnings, nil
}

func (p *provider) Close() error {
	p.hangUp()
	return p.daemon.Close()
}
