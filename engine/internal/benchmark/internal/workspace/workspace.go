// Package workspace serves benchmarks whose task is a folder of files: it fills that folder before the agent's turn,
// and saves it afterwards.
package workspace

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// Dir is the workspace of a plan.
func Dir(p plan.Plan) string { return cmp.Or(p.Workspace.Root, p.Dir(), "/workspace") }

// Supports refuses a plan that gives the task no sandbox, or no folder of its own.
func Supports(p plan.Plan) error {
	if p.Provider == "host_process" {
		return errors.New("the task needs an image, and host_process has none: use --env docker, modal, daytona or kubernetes")
	} else if Dir(p) == "/" {
		return errors.New("the workspace cannot be /: set workspace.root to a folder of its own")
	}
	return nil
}

// File is a file to put in a workspace: a copy of Source in FS or, if FS is nil, Content.
type File struct {
	// Name is a clean path inside the workspace.
	Name    string
	Content string
	FS      fs.FS
	Source  string
}

// HostFile is a copy of the file at a path on the host.
func HostFile(name, source string) File {
	return File{Name: name, FS: os.DirFS(path.Dir(source)), Source: path.Base(source)}
}

// Content is the folder dir, holding files. Anyone may change them, since only the image knows who the agent is.
func Content(dir string, files []File) sandboxio.Content {
	return func(tw *tar.Writer) error {
		folders := []string{"."}
		for _, file := range files {
			for folder := path.Dir(file.Name); folder != "."; folder = path.Dir(folder) {
				folders = append(folders, folder)
			}
		}
		for i, folder := range folders {
			folders[i] = path.Join(dir, folder)[1:]
		}
		slices.Sort(folders)
		for _, folder := range slices.Compact(folders) {
			header := &tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o777, ModTime: time.Now()}
			if err := tw.WriteHeader(header); err != nil {
				return err
			}
		}
		for _, file := range files {
			if err := file.write(tw, path.Join(dir, file.Name)[1:]); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f File) write(tw *tar.Writer, name string) error {
	var content io.Reader = strings.NewReader(f.Content)
	size := int64(len(f.Content))
	if f.FS != nil {
		source, err := f.FS.Open(f.Source)
		if err != nil {
			return err
		}
		defer source.Close()
		info, err := source.Stat()
		if err != nil {
			return err
		}
		content, size = source, info.Size()
	}
	if err := tw.WriteHeader(&tar.Header{Name: name, Mode: 0o666, Size: size, ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := io.Copy(tw, content)
	return err
}

var limit = sandboxio.Limit{Bytes: 4 << 30, Entries: 200_000}

// Save stores the files of the workspace dir in the results' folder to, and returns their sorted names. It leaves out
// hidden files, installed packages and the folders named in omit.
func Save(ctx context.Context, sb providers.Sandbox, dir string, files benchmark.Files, to string, omit ...string,
) ([]string, error) {
	omit = append(omit, "node_modules", "__pycache__", "venv")
	omitted := func(part string) bool { return strings.HasPrefix(part, ".") || slices.Contains(omit, part) }
	var names []string
	_, err := sandboxio.Walk(ctx, sb, dir, limit, func(name string, _ *tar.Header, r io.Reader) error {
		_, name, inside := strings.Cut(name, "/")
		if !inside || slices.ContainsFunc(strings.Split(name, "/"), omitted) {
			return nil
		}
		names = append(names, name)
		return files.Write(path.Join(to, name), r)
	})
	if errors.Is(err, fs.ErrNotExist) && names == nil {
		err = nil // the agent removed it, and so left nothing
	}
	slices.Sort(names)
	return names, err
}
