package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/galley/galley/engine/internal/planner"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// ImagesRequest says whose images are meant: an experiment's if there is one, and otherwise a run's.
type ImagesRequest struct {
	Run        Options
	Experiment *Experiment
	// Drivers and OnEvent take the place of the run's or the experiment's own.
	Drivers []providers.Driver
	OnEvent func(Event)
}

// NeededImage is an image that a run takes from a registry.
type NeededImage struct {
	Name string `json:"name"`
	// Platform is empty unless a plan or a Dockerfile asks for one.
	Platform string   `json:"platform,omitempty"`
	Tasks    []string `json:"tasks"`

	// private is the name with its secrets.
	private string
}

// ListImages returns the images that the sandboxes run and that their Dockerfiles read, by name. Like [Plan] it opens no
// driver, and every error is a [*PreflightError].
func ListImages(ctx context.Context, request ImagesRequest) ([]NeededImage, error) {
	return request.list(ctx, func(*providers.Info, providers.Spec) (string, error) { return "", nil })
}

// list asks builder for the platform on which each sandbox's images would be built.
func (r ImagesRequest) list(ctx context.Context, builder func(*providers.Info, providers.Spec) (string, error)) ([]NeededImage, error) {
	found := imageList{}
	add := func(o planner.Options, onEvent func(Event)) error {
		c := newCall(o, onEvent)
		specs, info, err := c.planner.Sandboxes(ctx)
		if err != nil {
			return refusal(err)
		}
		var refused problem.List
		for _, spec := range specs {
			platform, err := builder(info, spec)
			if err != nil {
				return refusal(err)
			}
			refused.Add(spec.Plan.Task, found.add(spec, platform, c.secrets))
		}
		return public(refused.Err())
	}
	if r.Experiment == nil {
		r.Run.Drivers = r.Drivers
		if err := add(r.Run.forPlanner(), r.OnEvent); err != nil {
			return nil, err
		}
		return found.sorted(), nil
	}
	e := *r.Experiment
	e.Drivers, e.OnEvent = r.Drivers, r.OnEvent
	layout, listeners, err := e.lay(true)
	if err != nil {
		return nil, refusal(err)
	}
	if err := checkEach(ctx, layout.Runs, func(i int, o planner.Options) error { return add(o, listeners[i]) }); err != nil {
		return nil, err
	}
	return found.sorted(), nil
}

type imageList map[providers.NeededImage]*NeededImage

func (l imageList) add(spec providers.Spec, builder string, secrets *redact.Secrets) error {
	needed, err := spec.NeededImages(builder)
	if err != nil {
		return errors.New(secrets.String(err.Error()))
	}
	for _, image := range needed {
		name := secrets.String(image.Name)
		if strings.Contains(name, "${") {
			return fmt.Errorf("the image %s is named by a variable that galley could not read", name)
		}
		key := image
		if named, err := reference.ParseDockerRef(image.Name); err == nil {
			key.Name = named.String()
		}
		if l[key] == nil {
			l[key] = &NeededImage{Platform: image.Platform}
		}
		// Of an image's spellings, the same one is shown in whatever order the runs are planned.
		if found := l[key]; found.Name == "" || name < found.Name {
			found.Name, found.private = name, image.Name
		}
		l[key].Tasks = append(l[key].Tasks, spec.Plan.Task)
	}
	return nil
}

func (l imageList) sorted() []NeededImage {
	all := []NeededImage{}
	for image := range maps.Values(l) {
		slices.Sort(image.Tasks)
		image.Tasks = slices.Compact(image.Tasks)
		all = append(all, *image)
	}
	slices.SortFunc(all, func(a, b NeededImage) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Platform, b.Platform))
	})
	return all
}

// PruneImages removes from Docker the images that galley pulled or built, but for those that are in use or that the user has made
// their own. It says what became of each. If it could not reach the engine, the error is a [*PreflightError].
func PruneImages(ctx context.Context, drivers []providers.Driver, dryRun bool) ([]providers.PrunedImage, error) {
	images, err := openKeeper(ctx, "docker", nil, drivers)
	if err != nil {
		return nil, err
	}
	defer images.Close()
	return images.PruneImages(ctx, dryRun)
}

type imageKeeper interface {
	providers.Provider
	providers.ImageKeeper
}

func openKeeper(ctx context.Context, id string, params plan.Params, drivers []providers.Driver) (imageKeeper, error) {
	drivers = slices.DeleteFunc(slices.Clone(drivers), func(d providers.Driver) bool { return d.ID != id }) // so that no other is offered
	provider, err := newCall(planner.Options{Provider: id, EnvParams: params, Drivers: drivers}, nil).planner.OpenProvider(ctx)
	if err != nil {
		return nil, refusal(err)
	}
	images, ok := provider.(imageKeeper)
	if !ok {
		provider.Close()
		return nil, refusal(fmt.Errorf("the driver for %s keeps no images", id))
	}
	return images, nil
}
