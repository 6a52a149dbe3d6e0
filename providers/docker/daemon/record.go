package daemon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/docker/docker/api/types/system"
	"github.com/gofrs/flock"
)

// An engine does not say who pulled an image, and a pulled image can be given no label. So galley keeps a record of its own
// for each engine. An image that is missing from the record is never removed, which makes it safe to lose.

const (
	recordVersion = 1
	// lockPoll is how often a galley that waits for the record tries its lock.
	lockPoll = 10 * time.Millisecond
)

// recordFile is images.json, in the engine's folder of galley's cache.
type recordFile struct {
	Version int `json:"version"`
	// Images are in the order of their coming.
	Images []Made `json:"images"`
}

// Made is an image that galley pulled or built.
type Made struct {
	ID string `json:"id"`
	// Names are those that galley gave it, each as [ImageKey] spells it.
	Names []string `json:"names"`
	// Dockerfile is the absolute path of the one that it was built from.
	Dockerfile string `json:"dockerfile,omitempty"`
	// Tagged is the engine's time of its last naming. Another time means that someone else has pulled or tagged it.
	Tagged time.Time `json:"tagged,omitzero"`
	Bytes  int64     `json:"bytes"`
}

// Keys are all that a hold may know it by.
func (m Made) Keys() []string {
	keys := append([]string{m.ID}, m.Names...)
	if m.Dockerfile != "" {
		keys = append(keys, m.Dockerfile)
	}
	return keys
}

// record is the folder of an engine's record and holds, which any number of galleys may use at once.
type record string

// recordOf does not go by the engine's address, as one engine may have several and one address may lead to several.
func recordOf(engine system.Info, podman bool) record {
	identity := engine.ID
	if podman || identity == "" { // Podman makes up a new id for each call
		identity = engine.Name + "\n" + engine.DockerRootDir
	}
	base, _ := os.UserCacheDir()
	cache := cmp.Or(os.Getenv("GALLEY_CACHE_DIR"), filepath.Join(cmp.Or(base, ".cache"), "galley"))
	return record(filepath.Join(cache, "engines", fmt.Sprintf("%.8x", sha256.Sum256([]byte(identity)))))
}

func (r record) path(name string) string { return filepath.Join(string(r), name) }

// read needs no lock, as the file is only ever replaced whole.
func (r record) read() ([]Made, error) {
	path := r.path("images.json")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file recordFile
	if err = json.Unmarshal(text, &file); file.Version > recordVersion {
		return nil, fmt.Errorf("%s has version %d, and this galley reads version %d: use a later galley", path, file.Version, recordVersion)
	} else if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w): remove it, and galley will take every image to be yours", path, err)
	}
	return file.Images, nil
}

// locked keeps other galleys from changing the record, and from taking a hold, while do runs.
func (r record) locked(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(string(r), 0o755); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	lock := flock.New(r.path("lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("waiting for another galley to unlock %s: %w", lock.Path(), err)
	}
	return do()
}

// change lets edit replace the entry for an id, which is empty if there is none. An entry that is left empty is dropped.
func (r record) change(ctx context.Context, id string, edit func(*Made) error) error {
	return r.locked(ctx, func() error {
		images, err := r.read()
		if err != nil {
			return err
		}
		at := slices.IndexFunc(images, func(m Made) bool { return m.ID == id })
		if at < 0 {
			at, images = len(images), append(images, Made{})
		}
		if err := edit(&images[at]); err != nil {
			return err
		}
		return r.write(slices.DeleteFunc(images, func(m Made) bool { return m.ID == "" }))
	})
}

func (r record) write(images []Made) error {
	text, err := json.MarshalIndent(recordFile{recordVersion, images}, "", "  ")
	if err != nil {
		return err
	}
	next, err := os.Create(r.path("images.json.new"))
	if err != nil {
		return err
	}
	_, err = next.Write(append(text, '\n'))
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), r.path("images.json"))
}
