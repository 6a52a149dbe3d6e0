package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"
	cerrdefs "github.com/containerd/errdefs"
	"github.com/containerd/platforms"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/docker/go-units"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/galley/galley/engine/plan"
)

// Image returns the image for a platform, pulling it only if the engine lacks it. Callers share a pull.
// With no platform it is the engine's own, unless the image is not made for that.
func (d *Daemon) Image(ctx context.Context, ref, platform string, progress func(string)) (image.InspectResponse, error) {
	if local, found, err := d.inspect(ctx, ref, platform); found || err != nil {
		return local, err
	}
	named, err := reference.ParseDockerRef(ref)
	if err != nil {
		return image.InspectResponse{}, plan.Faultf(plan.FaultImage, "pulling %s: %w", ref, err)
	}
	key := named.String() + " " + platform
	return d.pulls.Get(ctx, key, func() (image.InspectResponse, error) {
		local, found, err := d.inspect(ctx, ref, platform) // a pull may have ended since the look above
		if !found && err == nil {
			var size int64
			size, err = d.recording(ctx, reference.FamiliarString(named), "", progress, func() (err error) {
				local, err = d.fetch(ctx, named, platform, progress)
				return err
			})
			d.making.noteSize(size)
		}
		if err == nil {
			d.pulls.Forget(key) // from here on the engine knows best
		}
		return local, err
	})
}

// inspect finds the image only if the engine holds it for the platform. Otherwise it returns what the engine does hold.
func (d *Daemon) inspect(ctx context.Context, ref, platform string) (local image.InspectResponse, found bool, err error) {
	if local, err = d.ImageInspect(ctx, ref); err == nil {
		err = d.addHealthcheck(ctx, &local)
	}
	if cerrdefs.IsNotFound(err) || cerrdefs.IsInvalidArgument(err) {
		return local, false, nil
	} else if err != nil {
		return local, false, plan.Transientf(plan.FaultProvider, "looking for the image %s: %w", ref, err)
	}
	if platform == "" {
		return local, local.Os != "", nil // the containerd store may hold an index with none of its images
	}
	want, err := platforms.Parse(platform)
	if err != nil {
		return local, false, plan.Faultf(plan.FaultImage, "the platform of %s: %w", ref, err)
	}
	if platforms.NewMatcher(want).Match(ocispec.Platform{OS: local.Os, Architecture: local.Architecture, Variant: local.Variant}) {
		return local, true, nil
	}
	// The containerd store keeps several platforms under one id.
	if local.Descriptor != nil && versions.GreaterThanOrEqualTo(d.ClientVersion(), "1.49") {
		if other, err := d.ImageInspect(ctx, local.ID, client.ImageInspectWithPlatform(&want)); err == nil {
			other.ID = local.ID
			return other, true, nil
		}
	}
	return local, false, nil
}

func (d *Daemon) fetch(ctx context.Context, named reference.Named, platform string, progress func(string)) (image.InspectResponse, error) {
	ref := reference.FamiliarString(named)
	progress("pulling " + ref)
	err := d.pullPatiently(ctx, named, platform, progress)
	if err != nil && platform == "" && otherPlatform.MatchString(err.Error()) {
		// Most benchmarks' images are made for amd64 alone, which Docker on Apple silicon runs by emulation.
		if platform = "linux/amd64"; d.Platform == platform {
			platform = "linux/arm64"
		}
		progress(fmt.Sprintf("%s is not made for %s: pulling it for %s", ref, d.Platform, platform))
		if second := d.pullPatiently(ctx, named, platform, progress); second == nil || !otherPlatform.MatchString(second.Error()) {
			err = second
		}
	}
	local, _, lookErr := d.inspect(ctx, ref, platform)
	if err == nil && lookErr == nil && local.ID == "" {
		err = plan.Transientf(plan.FaultImage, "pulling %s left no image", ref)
	}
	return local, cmp.Or(lookErr, err) // an engine that went away is the cause, whatever the pull said
}

// pullPatiently waits out a registry's short troubles.
func (d *Daemon) pullPatiently(ctx context.Context, named reference.Named, platform string, progress func(string)) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := d.pull(ctx, named, platform, progress)
		if err == nil {
			return struct{}{}, nil
		}
		fault := pullFault(fmt.Errorf("pulling %s: %w", reference.FamiliarString(named), err), reference.FamiliarName(named))
		if !fault.Transient && wantsLogin.MatchString(wording(err)) {
			fault.Err = fmt.Errorf("%w (if it is private, run docker login %s)", fault.Err, reference.Domain(named))
		}
		if !fault.Transient || fault.Kind != plan.FaultImage {
			return struct{}{}, backoff.Permanent(fault)
		}
		return struct{}{}, fault
	}, backoff.WithMaxTries(4), backoff.WithMaxElapsedTime(0), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: time.Second, Multiplier: 2, MaxInterval: time.Minute,
	}), backoff.WithNotify(func(err error, wait time.Duration) { progress(fmt.Sprintf("trying again in %v, after %v", wait, err)) }))
	return err
}

func (d *Daemon) pull(ctx context.Context, named reference.Named, platform string, progress func(string)) error {
	auth, err := registry.EncodeAuthConfig(d.credentials(ctx, reference.Domain(named)))
	if err != nil {
		return err
	}
	ref := reference.FamiliarString(named)
	messages, err := d.ImagePull(ctx, ref, image.PullOptions{RegistryAuth: auth, Platform: platform})
	if err != nil {
		return err
	}
	defer messages.Close()
	layers, told := map[string]int64{}, time.Now()
	return readMessages(messages, func(m jsonmessage.JSONMessage) {
		if m.Status != "Downloading" || m.Progress == nil {
			return
		}
		if layers[m.ID] = m.Progress.Current; time.Since(told) > 10*time.Second {
			var total int64
			for _, size := range layers {
				total += size
			}
			progress(fmt.Sprintf("pulling %s (%s so far)", ref, units.HumanSizeWithPrecision(float64(total), 3)))
			told = time.Now()
		}
	})
}

// Import makes an image of galley's own from a tar archive of its files.
func (d *Daemon) Import(ctx context.Context, ref string, files io.Reader) error {
	d.Hold(ctx, ImageKey(ref)) // until Close, so that it is not pruned before its first use
	_, err := d.recording(ctx, ref, "", func(string) {}, func() error {
		messages, err := d.ImageImport(ctx, image.ImportSource{Source: files, SourceName: "-"}, ref, image.ImportOptions{})
		if err != nil {
			return err
		}
		defer messages.Close()
		return readMessages(messages, func(jsonmessage.JSONMessage) {})
	})
	return err
}

// readMessages reads the reply to a pull or a build, in which an error is one more message.
func readMessages(r io.Reader, each func(jsonmessage.JSONMessage)) error {
	for decoder := json.NewDecoder(r); ; {
		var m jsonmessage.JSONMessage
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if m.Error != nil {
			return m.Error
		}
		each(m)
	}
}
