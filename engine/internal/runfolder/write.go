package runfolder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

func (f *Folder) writeJSON(file string, v any) error {
	return f.write(file, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(v)
	})
}

func (f *Folder) write(file string, content func(io.Writer) error) error {
	pending, err := create(file)
	if err != nil {
		return err
	}
	defer pending.discard()
	w := f.secrets.Writer(pending)
	if err := errors.Join(content(w), w.Close()); err != nil {
		return err
	}
	return pending.commit()
}

// ErrStorage is wrapped by each error of the disk itself, after which no result can be trusted to be kept.
var ErrStorage = errors.New("cannot write to the run folder")

func storageError(err error) error {
	// A name that a sandbox chose may clash with another, or be too long: that is no fault of the disk.
	for _, ofName := range []error{nil, syscall.ENOTDIR, syscall.EISDIR, syscall.EEXIST, syscall.ENAMETOOLONG} {
		if errors.Is(err, ofName) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrStorage, err)
}

// pendingFile takes its name when it is committed.
type pendingFile struct{ file *renameio.PendingFile }

func create(file string) (pendingFile, error) {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return pendingFile{}, storageError(err)
	}
	pending, err := renameio.NewPendingFile(file, renameio.WithTempDir(dir), renameio.WithPermissions(0o644))
	return pendingFile{pending}, storageError(err)
}

func (p pendingFile) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	n, err := p.file.Write(data)
	return n, storageError(err)
}

func (p pendingFile) commit() error { return storageError(p.file.CloseAtomicallyReplace()) }

func (p pendingFile) discard() { _ = p.file.Cleanup() } // at worst a hidden file stays
