package daemon

import (
	"context"
	"os"
	"regexp"
	"strings"

	"github.com/docker/docker/api/types/build"
)

var (
	needsBuildKit = regexp.MustCompile(`(?im)^\s*(RUN|COPY|ADD)\s(.*[^<]|)<<-?["']?[a-z_]|^\s*(RUN|COPY|ADD)\s+(--\S+[\s\\]+)*` +
		`--(mount|network|security|chmod|link|parents|exclude|checksum|keep-git-dir)\b`)
	frontend  = regexp.MustCompile(`(?im)^#\s*syntax\s*=\s*(\S+)`)
	baseImage = regexp.MustCompile(`(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)(?:[ \t]+AS[ \t]+(\S+))?\s*$`)
	argument  = regexp.MustCompile(`(?im)^\s*ARG\s+(\w+)=["']?([^\s"']*)`)
)

// chooseBuilder takes BuildKit only for a Dockerfile that needs it: over the bare API it sends no readable output, and
// cannot log in to a registry, so its images are pulled for it here.
func (d *Daemon) chooseBuilder(ctx context.Context, c BuildContext, progress func(string)) (build.BuilderVersion, error) {
	data, err := os.ReadFile(c.Dockerfile)
	if err != nil || !needsBuildKit.Match(data) {
		return build.BuilderV1, err
	}
	text := string(data)
	if found := frontend.FindStringSubmatch(text); found != nil {
		if _, err := d.Image(ctx, found[1], "", progress); err != nil {
			return "", err
		}
	}
	defaults, stages := map[string]string{}, map[string]bool{"scratch": true, "": true}
	for _, found := range argument.FindAllStringSubmatch(text, -1) {
		defaults[found[1]] = found[2]
	}
	for _, found := range baseImage.FindAllStringSubmatch(text, -1) {
		if ref := os.Expand(found[1], func(name string) string { return defaults[name] }); !stages[strings.ToLower(ref)] {
			if _, err := d.Image(ctx, ref, c.Platform, progress); err != nil {
				return "", err
			}
		}
		stages[strings.ToLower(found[2])] = true
	}
	return build.BuilderBuildKit, nil
}
