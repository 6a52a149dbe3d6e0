package docker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/containerd/platforms"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/versions"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/galley/galley/engine/plan"
)

// platformOf returns the platform that the user asked for, in its usual spelling, or "" if they asked for none.
func platformOf(p plan.Plan) (string, error) {
	name := cmp.Or(p.Platform, os.Getenv("DOCKER_DEFAULT_PLATFORM"))
	if name == "" {
		return "", nil
	}
	parsed, err := platforms.Parse(name)
	if err != nil {
		return "", fmt.Errorf("the plan's platform, or else DOCKER_DEFAULT_PLATFORM: %w", err)
	}
	if !strings.Contains(name, "/") {
		parsed.OS = "linux" // and not that of galley's own machine
	}
	return platforms.Format(parsed), nil
}

func platformOfImage(found image.InspectResponse) ocispec.Platform {
	return ocispec.Platform{OS: found.Os, Architecture: found.Architecture, Variant: found.Variant}
}

// fetchImage refuses an image that is not made for the platform that was asked for. An engine pulls one all the same if
// its registry lists no platforms.
func (p *provider) fetchImage(ctx context.Context, ref, platform string, progress func(string)) (image.InspectResponse, error) {
	found, err := p.daemon.Image(ctx, ref, platform, progress)
	if err != nil || platform == "" {
		return found, err
	}
	if want, got := platforms.MustParse(platform), platforms.Normalize(platformOfImage(found)); got.Architecture != want.Architecture {
		err = plan.Faultf(plan.FaultImage, "the image %s is made for %s, and the plan's platform or DOCKER_DEFAULT_PLATFORM asks for %s",
			ref, platforms.Format(got), platform)
	}
	return found, err
}

// platformToCreate tells the containerd store which of the platforms under an image's id is meant.
func (p *provider) platformToCreate(image *readyImage) *ocispec.Platform {
	if !p.daemon.IsForeign(image.platform) || versions.LessThan(p.daemon.ClientVersion(), "1.41") {
		return nil
	}
	return &image.platform
}

// explainFormat says what the kernel means when it cannot run an image's programs.
func (p *provider) explainFormat(err error) error {
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "exec format error") {
		return err
	}
	return plan.Faultf(plan.FaultImage, "%w (the engine is %s: an image for another platform needs Rosetta or QEMU there)", err, p.daemon.Platform)
}
