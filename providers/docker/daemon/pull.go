package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/docker/go-units"

	"github.com/galley/galley/engine/plan"
)

// Image returns the image for a platform, which may be empty, pulling it only if the engine lacks it.
func (d *Daemon) Image(ctx context.Context, ref, platform string, progress func(string)) (image.InspectResponse, error) {
	local, err := d.ImageInspect(ctx, ref)
	if err == nil && (platform == "" || strings.HasPrefix(platform+"/", local.Os+"/"+local.Architecture+"/")) {
		return local, nil
	}
	if err != nil && !cerrdefs.IsNotFound(err) {
		return local, plan.Transientf(plan.FaultProvider, "looking for the image %s: %w", ref, err)
	}
	progress("pulling " + ref)
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := d.pull(ctx, ref, platform, progress)
		if err != nil && !throttled.MatchString(err.Error()) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxTries(4), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: time.Second, Multiplier: 2, MaxInterval: time.Minute,
	}))
	if err != nil {
		return local, imageFault(fmt.Errorf("pulling %s: %w", ref, err))
	}
	return d.ImageInspect(ctx, ref)
}

// The engine hands on a registry's errors as text alone.
var (
	throttled = regexp.MustCompile(`(?i)toomanyrequests|too many requests|HTTP 429`)
	passing   = regexp.MustCompile(`(?i)i/o timeout|Client\.Timeout|handshake timeout|timed out|connection reset|unexpected EOF|status:? 5\d\d|temporary failure`)
	// A step that failed quotes its own command and output, which may hold any words.
	failedStep = regexp.MustCompile(`returned a non-zero code|did not complete successfully|executor failed running`)
)

func imageFault(err error) error {
	text := err.Error()
	mayPass := !failedStep.MatchString(text) && (throttled.MatchString(text) || passing.MatchString(text))
	return &plan.Fault{Kind: plan.FaultImage, Err: err, Transient: mayPass}
}

func (d *Daemon) pull(ctx context.Context, ref, platform string, progress func(string)) error {
	auth, err := d.credentials(ref)
	if err != nil {
		return err
	}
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

func (d *Daemon) credentials(ref string) (string, error) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return "", err
	}
	host := reference.Domain(named)
	if host == "docker.io" {
		host = "https://index.docker.io/v1/" // the key under which docker login stores it
	}
	// Like docker pull, go on without credentials if their helper fails: most images are public.
	stored, _ := d.config.GetAuthConfig(host)
	return registry.EncodeAuthConfig(registry.AuthConfig(stored))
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
