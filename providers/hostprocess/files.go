package hostprocess

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/go-archive"
)

func (s *sandbox) Upload(_ context.Context, files io.Reader) error {
	if err := s.alive(); err != nil {
		return err
	}
	defer awaitForks()
	return archive.UntarUncompressed(files, s.root, &archive.TarOptions{NoLchown: true})
}

// Download does not use go-archive, which logs a file that it cannot read and goes on.
func (s *sandbox) Download(_ context.Context, name string, w io.Writer) error {
	tw, top := tar.NewWriter(w), s.Path(name)
	err := filepath.Walk(top, func(file string, info fs.FileInfo, err error) error {
		if err != nil || info.Mode()&fs.ModeSocket != 0 {
			return err
		}
		target, _ := os.Readlink(file) // most are not links
		header, err := tar.FileInfoHeader(info, target)
		if err != nil {
			return err
		}
		header.Name = filepath.Base(top) + file[len(top):]
		if err := tw.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
			return err
		}
		f, err := os.Open(file)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.CopyN(tw, f, header.Size)
		return err
	})
	if err != nil {
		return cmp.Or(s.alive(), err)
	}
	return tw.Close()
}
