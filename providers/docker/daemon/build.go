package daemon

import (
	"context"
	"fmt"
	"strings"

	"github.com/docker/docker/api/types/image"

	"github.com/galley/galley/engine/plan"
)

// Build returns the image with this tag, building it from c only if the engine lacks it.
func (d *Daemon) Build(ctx context.Context, c BuildContext, tag string, progress func(string)) (image.InspectResponse, error) {
	if built, found, err := d.inspect(ctx, tag, ""); found || err != nil {
		return built, err
	}
	progress("building " + c.given.Dockerfile)
	size, err := d.recording(ctx, tag, DockerfileKey(c.given.Dockerfile), progress, func() error {
		s, err := c.read()
		if err != nil {
			return err
		} else if d.Podman {
			return d.buildClassic(ctx, c, s, tag)
		}
		return d.buildKit(ctx, c, s, tag)
	})
	d.making.noteSize(size)
	built, found, lookErr := d.inspect(ctx, tag, "")
	switch {
	case found: // even after an error: of two processes that build one tag at once, one may be told that it exists
		return built, nil
	case lookErr != nil: // an engine that went away is the cause, whatever the build said
		return built, lookErr
	case err != nil:
		return built, buildFault(fmt.Errorf("building %s: %w", c.given.Dockerfile, err))
	}
	return built, plan.Transientf(plan.FaultImage, "building %s left no image", c.given.Dockerfile)
}

// tail is the end of a step's output.
type tail []byte

const tailSize = 2000

func (t tail) add(more []byte) tail {
	t = append(t, more...)
	return t[max(0, len(t)-tailSize):]
}

// explain adds the output to err. It leaves out a line that was cut, since half of a secret would escape redaction.
func (t tail) explain(err error) error {
	text := string(t)
	if len(t) == tailSize {
		text = strings.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != '\r' })
	}
	if text = strings.TrimSpace(strings.ToValidUTF8(text, "")); text != "" {
		return fmt.Errorf("%w\n%s", err, text)
	}
	return err
}
