package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/distribution/reference"
)

// A galley holds the images that it will need, so that no other removes them. Its holds are a file beside the record, with a
// line "+KEY" for each hold and "-KEY" for each release. The file counts only while it is locked, so holds end with their process.

const holdsSuffix = ".holds"

// ImageKey gives the ways to write an image's name one spelling.
func ImageKey(ref string) string {
	if named, err := reference.ParseDockerRef(ref); err == nil {
		return named.String()
	}
	return ref
}

// holds is this connection's file, which is made when it is first needed.
type holds struct {
	mu   sync.Mutex
	file *os.File
}

// Hold keeps the images with any of these [Made.Keys] until release is called. If the cache cannot be written it keeps none,
// and an image that another galley removes is fetched again.
func (d *Daemon) Hold(ctx context.Context, keys ...string) (release func()) {
	if d.record == "" || len(keys) == 0 {
		return func() {}
	}
	// Under the record's lock, so that a removal is either over or sees the hold.
	if err := d.record.locked(ctx, func() error { return d.holds.add(d.record, keys) }); err != nil {
		return func() {}
	}
	return func() {
		d.holds.mu.Lock()
		defer d.holds.mu.Unlock()
		_ = d.holds.write("-", keys) // the hold then lasts until Close
	}
}

func (h *holds) add(r record, keys []string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.file == nil {
		file, err := os.Create(r.path(rand.Text() + holdsSuffix))
		if err != nil {
			return err
		}
		h.file = file
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
			return err
		}
	}
	return h.write("+", keys)
}

func (h *holds) write(sign string, keys []string) error {
	_, err := h.file.WriteString(sign + strings.Join(keys, "\n"+sign) + "\n")
	return err
}

func (h *holds) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.file != nil {
		os.Remove(h.file.Name())
		h.file.Close()
	}
}

// held counts the holds on each key, of all the galleys that are running. The record must be locked.
func (r record) held() (map[string]int, error) {
	files, err := os.ReadDir(string(r))
	if err != nil {
		return nil, err
	}
	held := map[string]int{}
	for _, file := range files {
		if filepath.Ext(file.Name()) != holdsSuffix {
			continue
		}
		text, err := readIfLocked(r.path(file.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(text) {
			if key, whole := strings.CutSuffix(line[1:], "\n"); whole && line[0] == '+' {
				held[key]++
			} else if whole {
				held[key]--
			}
		}
	}
	return held, nil
}

// readIfLocked removes a file that is not locked, as its galley is dead.
func readIfLocked(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return "", os.Remove(path)
	}
	text, err := os.ReadFile(path)
	return string(text), err
}
