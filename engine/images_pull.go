package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/galley/galley/engine/internal/events"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// pullsAtOnce is as many layers as a Docker engine downloads at once.
const pullsAtOnce = 3

// PulledImage is what became of an image that was to be pulled.
type PulledImage struct {
	NeededImage
	// Status is "pulled", "present", "failed", or "skipped" if it was not tried.
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
}

// PullImages fetches those of [ListImages] that the provider lacks, and builds nothing. One image's failure is part of the
// result. If the provider itself fails or has no more room, the rest are skipped and the error says so.
func PullImages(ctx context.Context, request ImagesRequest) ([]PulledImage, error) {
	var keeper imageKeeper
	needed, err := request.list(ctx, func(info *providers.Info, spec providers.Spec) (_ string, err error) {
		if !info.KeepsImages {
			return "", fmt.Errorf("%s keeps no images that galley could pull ahead of a run: for Docker's, pass --env docker", info.ID)
		} else if keeper == nil {
			if keeper, err = openKeeper(ctx, info.ID, spec.Plan.ProviderParams, request.Drivers); err != nil {
				return "", err
			}
		}
		return keeper.Platform(), nil
	})
	if keeper != nil {
		defer keeper.Close()
	}
	if err != nil {
		return nil, err
	}

	p := puller{keeper: keeper, events: events.New(request.OnEvent, &redact.Secrets{}), ended: make(chan error)}
	return p.pullAll(ctx, needed)
}

type puller struct {
	keeper providers.ImageKeeper
	events *events.Stream
	// ended gets the error of each pull, of which running are under way.
	ended   chan error
	running int
	// stopped is why no more are begun.
	stopped error
	done    atomic.Int64
}

func (p *puller) pullAll(ctx context.Context, needed []NeededImage) ([]PulledImage, error) {
	all := make([]PulledImage, len(needed))
	var noRoom error
	for i, image := range needed {
		all[i] = PulledImage{NeededImage: image, Status: "skipped"}
		if p.running == pullsAtOnce {
			p.awaitOne()
		}
		if p.stopped != nil || ctx.Err() != nil {
			continue
		}
		if !p.reserveRoom(ctx, image) {
			noRoom = errors.New("the engine's disk has no room for all of the images; a run needs room for only a few at a time")
			continue
		}
		p.running++
		go func() { p.ended <- p.pull(ctx, &all[i], len(all)) }()
	}
	for p.running > 0 {
		p.awaitOne()
	}
	return all, cmp.Or(ctx.Err(), p.stopped, noRoom)
}

func (p *puller) awaitOne() {
	if err := <-p.ended; err != nil && plan.AsFault(err, plan.FaultImage).Kind == plan.FaultProvider {
		p.stopped = errors.New("the pulls ended early, as the engine failed or its disk is full")
	}
	p.running--
}

// reserveRoom waits for the pulls that are under way, if they may leave room. The image stays held, so none is removed for another.
func (p *puller) reserveRoom(ctx context.Context, image NeededImage) bool {
	spec := providers.Spec{Plan: plan.Plan{Source: plan.Source{Image: image.private}}}
	p.keeper.HoldImages(ctx, spec)
	for !p.keeper.ReserveRoom(ctx, false, spec) {
		if p.running == 0 {
			return false
		}
		p.awaitOne()
	}
	return true
}

func (p *puller) pull(ctx context.Context, image *PulledImage, of int) error {
	public := strings.NewReplacer(image.private, image.Name).Replace
	pulled, err := p.keeper.PullImage(ctx, providers.NeededImage{Name: image.private, Platform: image.Platform}, func(note string) {
		p.events.Note(public(note))
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return err
	case err != nil:
		image.Status, image.Error = "failed", public(err.Error())
	case pulled:
		image.Status = "pulled"
	default:
		image.Status = "present"
	}
	p.events.Note(fmt.Sprintf("[%d/%d] %s: %s", p.done.Add(1), of, image.Name, image.Status))
	return err
}
