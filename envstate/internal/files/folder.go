package files

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/envstate/internal/backend"
)

//go:embed templates/*.yaml
var templates embed.FS

const lockName = "galley.lock"

// Init writes a new project's sandbox.yaml. It never replaces one.
func Init(dir, projectType, backendName string) error {
	if projectType != selfHost {
		return plan.Unknown("project type", projectType, []string{selfHost})
	}
	text, err := templates.ReadFile("templates/" + backendName + ".yaml")
	if err != nil {
		return plan.Unknown("back end", backendName, []string{backend.AgentKit, backend.Docker})
	}
	path := ConfigPath(dir)
	exists := fmt.Errorf("%s exists already: edit it, or move it away to start again", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := keepOutOfGit(dir); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return exists
	} else if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Close())
}

func ignorePath(dir string) string { return filepath.Join(dir, Folder, ".gitignore") }

// keepOutOfGit adds what is missing to the folder's own .gitignore. The dotted names are those of files half written.
func keepOutOfGit(dir string) error {
	old, err := os.ReadFile(ignorePath(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text := string(old)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	for _, line := range []string{"sandbox.yaml", "environment.yaml", ".sandbox.yaml*", ".environment.yaml*", lockName} {
		if !slices.Contains(strings.Fields(text), line) {
			text += line + "\n"
		}
	}
	return renameio.WriteFile(ignorePath(dir), []byte(text), 0o644)
}

// ErrBusy marks the error of a [Lock] that another process holds.
var ErrBusy = errors.New("try again when it has finished")

// Lock takes the right to change the project's files for a command, after a short wait at most. The system frees the
// lock when its holder dies.
func Lock(ctx context.Context, dir, command string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(dir, Folder, lockName))
	wait, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(wait, 50*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		holder, _ := os.ReadFile(lock.Path())
		return nil, fmt.Errorf("%s is in use by %.200s: %w", filepath.Dir(lock.Path()), holder, ErrBusy)
	} else if err != nil {
		return nil, err
	}
	err = os.WriteFile(lock.Path(), fmt.Appendf(nil, "`galley %s` (process %d)", command, os.Getpid()), 0o600)
	if _, missing := os.Stat(ignorePath(dir)); missing != nil { // a folder that Init did not make
		err = errors.Join(err, keepOutOfGit(dir))
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return func() { _ = lock.Unlock() }, nil
}
