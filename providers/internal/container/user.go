package container

import (
	"context"
	_ "embed" // for the script
	"fmt"
	"io"
	"strings"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/shell"
)

//go:embed user.sh
var userScript string

// How user.sh says that it ran nothing.
const (
	refusedStatus = 125
	refusedPrefix = "galley-user: "
)

// SwitchUser is for a service that runs every process as the container's own user. The container that it returns
// changes user inside the sandbox, and never passes c a [shell.Process] with a User. It is no [Copier].
//
// Only root can change user, and housekeeping needs root, so [Open] fails with a [NotRootError] if the container's own
// user is another.
func SwitchUser(c Container) Container { return userSwitcher{c} }

// NotRootError is the error of a container whose own user cannot become another. A driver that can start it as root
// should do so, and give each process that has no User the image's.
type NotRootError struct {
	// UID and GID are those of the image's user.
	UID, GID int64
}

func (e *NotRootError) Error() string {
	return fmt.Sprintf("the image runs as uid %d, and this provider cannot become root from there: "+
		"end its Dockerfile with USER root, and set the plan's user to %[1]d", e.UID)
}

type userSwitcher struct{ Container }

func (c userSwitcher) Run(ctx context.Context, p shell.Process) (int, error) {
	if p.User == "" {
		return c.Container.Run(ctx, p)
	}
	stderr := &firstBytes{to: p.Stderr}
	p.Argv = append([]string{"/bin/sh", "-c", userScript, "sh", p.User}, p.Argv...)
	p.User, p.Stderr = "", stderr
	code, err := c.Container.Run(ctx, p)
	reason, refused := strings.CutPrefix(strings.TrimSpace(string(stderr.kept)), refusedPrefix)
	if err != nil || code != refusedStatus || !refused {
		return code, err
	}
	var own NotRootError
	if _, err := fmt.Sscanf(reason, "not root %d:%d", &own.UID, &own.GID); err == nil {
		return code, &plan.Fault{Kind: plan.FaultImage, Err: &own}
	}
	return code, plan.Faultf(plan.FaultSetup, "%s", reason)
}

// firstBytes passes a stream on, and keeps enough of its start to hold a refusal.
type firstBytes struct {
	to   io.Writer
	kept []byte
}

func (f *firstBytes) Write(p []byte) (int, error) {
	f.kept = append(f.kept, p[:min(len(p), 500-len(f.kept))]...)
	return f.to.Write(p)
}
