package daemon

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/moby/go-archive"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/galley/galley/engine/plan"
)

// BuildContext is a Dockerfile and the folder that holds it, to be built for a platform, which may be empty.
type BuildContext struct {
	Dockerfile, Platform string
}

// Tag returns the name of the image that c builds. It changes with the files' content, and not with their place or age.
func (c BuildContext) Tag() (string, error) {
	files, err := c.archive()
	if err != nil {
		return "", err
	}
	defer files.Close()
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q\n", filepath.Base(c.Dockerfile), c.Platform)
	for tr := tar.NewReader(files); ; {
		header, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Sprintf("galley-build:%x", sum.Sum(nil)[:12]), nil
		} else if err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "%q %c %o %q %d\n", header.Name, header.Typeflag, header.Mode, header.Linkname, header.Size)
		if _, err := io.Copy(sum, tr); err != nil {
			return "", err
		}
	}
}

func (c BuildContext) archive() (io.ReadCloser, error) {
	dir, err := filepath.EvalSymlinks(filepath.Dir(c.Dockerfile))
	if err != nil {
		return nil, err
	}
	var ignored []string
	f, err := os.Open(filepath.Join(dir, ".dockerignore"))
	if err == nil {
		defer f.Close()
		ignored, err = ignorefile.ReadAll(f)
		ignored = append(ignored, "!.dockerignore", "!"+filepath.Base(c.Dockerfile)) // the builder reads these
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return archive.TarWithOptions(dir, &archive.TarOptions{ExcludePatterns: ignored, ChownOpts: &archive.ChownOpts{}})
}

// Build returns the image with this tag, building it from c only if the engine lacks it.
func (d *Daemon) Build(ctx context.Context, c BuildContext, tag string, progress func(string)) (image.InspectResponse, error) {
	if built, err := d.ImageInspect(ctx, tag); err == nil {
		return built, nil
	}
	progress("building " + c.Dockerfile)
	builder, err := d.chooseBuilder(ctx, c, progress)
	if err == nil {
		err = d.build(ctx, c, tag, builder)
	}
	if err != nil {
		return image.InspectResponse{}, imageFault(fmt.Errorf("building %s: %w", c.Dockerfile, err))
	}
	built, err := d.ImageInspect(ctx, tag)
	if err != nil {
		err = plan.Transientf(plan.FaultImage, "building %s left no image: %w", c.Dockerfile, err)
	}
	return built, err
}

func (d *Daemon) build(ctx context.Context, c BuildContext, tag string, builder build.BuilderVersion) error {
	files, err := c.archive()
	if err != nil {
		return err
	}
	defer files.Close()
	stored, _ := d.config.GetAllCredentials() // as for a pull, go on without them
	credentials := map[string]registry.AuthConfig{}
	for host, auth := range stored {
		credentials[host] = registry.AuthConfig(auth)
	}
	reply, err := d.ImageBuild(ctx, files, build.ImageBuildOptions{
		Dockerfile: filepath.Base(c.Dockerfile), Tags: []string{tag}, Platform: c.Platform,
		AuthConfigs: credentials, Remove: true, ForceRemove: true, Version: builder,
	})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	const keep = 1000
	var tail string
	err = readMessages(reply.Body, func(m jsonmessage.JSONMessage) {
		tail += strings.NewReplacer("\x1b[91m", "", "\x1b[0m", "").Replace(m.Stream) // the builder's red for stderr
		tail = tail[max(0, len(tail)-keep):]
	})
	if err != nil && tail != "" {
		return fmt.Errorf("%w\n%s", err, strings.ToValidUTF8(strings.TrimSpace(tail), ""))
	}
	return err
}
