package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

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
	// Status is "pulled", "present", "failed", or "skipped" if the pulls ended before its turn.
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
}

// PullImages fetches those of [ListImages] that the provider lacks, and builds nothing. One image's failure is part of the
// result. If the provider itself fails, as when its disk is full, the rest are skipped and the error says so.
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

	p := puller{keeper: keeper, events: events.New(request.OnEvent, &redact.Secrets{}), count: len(needed)}
	all := make([]PulledImage, len(needed))
	var group errgroup.Group
	group.SetLimit(pullsAtOnce)
	for i, image := range needed {
		group.Go(func() error {
			all[i] = p.pull(ctx, image)
			return nil
		})
	}
	_ = group.Wait() // none fails, so that those under way finish
	return all, errors.Join(ctx.Err(), p.ended)
}

type puller struct {
	keeper providers.ImageKeeper
	events *events.Stream
	count  int

	mu    sync.Mutex
	done  int
	ended error
}

func (p *puller) pull(ctx context.Context, image NeededImage) PulledImage {
	result := PulledImage{NeededImage: image, Status: "skipped"}
	p.mu.Lock()
	ended := p.ended != nil
	p.mu.Unlock()
	if ended || ctx.Err() != nil {
		return result
	}
	public := strings.NewReplacer(image.private, image.Name).Replace
	pulled, err := p.keeper.PullImage(ctx, providers.NeededImage{Name: image.private, Platform: image.Platform}, func(note string) {
		p.events.Note(public(note))
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return result
	case err != nil:
		result.Status, result.Error = "failed", public(err.Error())
	case pulled:
		result.Status = "pulled"
	default:
		result.Status = "present"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && plan.AsFault(err, plan.FaultImage).Kind == plan.FaultProvider {
		p.ended = errors.New("the pulls ended early, as the engine failed or its disk is full")
	}
	p.done++
	p.events.Note(fmt.Sprintf("[%d/%d] %s: %s", p.done, p.count, image.Name, result.Status))
	return result
}
