package results

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Open opens a plain file of the run, by its path inside the folder. A run folder may come from anywhere, so it follows
// no link out of it, and reads no pipe or device.
func (f *Folder) Open(name string) (fs.File, error) { return openIn(f.Dir, name) }

func openIn(dir, name string) (file fs.File, err error) {
	root, err := os.OpenRoot(filepath.Clean(dir) + "/") // the slash refuses a pipe
	if err == nil {
		defer root.Close()
		file, err = openPlain(root.OpenFile, name)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Op, failed.Path = "open", filepath.Join(dir, name)
	}
	return file, err
}

func openPlain(open func(string, int, fs.FileMode) (*os.File, error), name string) (fs.File, error) {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would wait for a writer
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("it is not a plain file")}
	}
	return file, nil
}

// readAll reads what one of those functions has opened.
func readAll(file fs.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// checkAttemptsDir refuses a run whose attempts are all out of reach. They would count as pending, and a resume would replace them.
func (f *Folder) checkAttemptsDir() error {
	root, err := os.OpenRoot(f.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Stat(AttemptsDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "open", Path: filepath.Join(f.Dir, AttemptsDir), Err: errors.Unwrap(err)}
	}
	return nil
}
