package harbor

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/providers"
)

// artifact is a file or folder that is saved from the agent's sandbox, and restored in a separate verifier's.
type artifact struct {
	source string
	// destination is its name under artifacts/ in the results; by default, its whole path.
	destination string
	exclude     []string
}

// downloadLimit bounds each artifact, and the logs folder.
var downloadLimit = sandboxio.Limit{Bytes: 1 << 30, Entries: 20_000}

// Collect leaves /logs/artifacts to Grade, which downloads it along with the rewards, unless Grade has another sandbox.
func (a *attempt) Collect(ctx context.Context, sb providers.Sandbox, work *benchmark.Work) error {
	for _, hook := range a.hooks {
		if failure, err := hook.run(ctx, sb); err != nil {
			return err
		} else if failure != "" {
			work.Flags = append(work.Flags, benchmark.Flag{Kind: "collect_failed", Message: failure})
		}
	}
	artifacts := a.artifacts
	var carry *tar.Writer
	if a.separate {
		var err error
		if a.carried, err = os.CreateTemp("", "galley-artifacts-"); err != nil {
			return err
		}
		if err := os.Remove(a.carried.Name()); err != nil {
			return err
		}
		carry = tar.NewWriter(a.carried)
		artifacts = append([]artifact{{source: "/logs/artifacts", destination: "."}}, artifacts...)
	}
	for _, item := range artifacts {
		skipped, err := a.save(ctx, sb, item, carry)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			work.Flags = append(work.Flags, benchmark.Flag{Kind: "artifact_missing", Message: item.source + " does not exist"})
		case errors.Is(err, sandboxio.ErrTooLarge) && !a.separate: // a separate verifier must not grade a part
			work.Flags = append(work.Flags, incomplete(err.Error()))
		case err != nil:
			return fmt.Errorf("saving the artifact %s: %w", item.source, err)
		case len(skipped) > 0:
			work.Flags = append(work.Flags, incomplete(fmt.Sprintf(
				"left out of %s: links, devices or unsafe names, such as %.200q", item.source, skipped[0])))
		}
	}
	if carry != nil {
		return carry.Close()
	}
	return nil
}

func incomplete(message string) benchmark.Flag {
	return benchmark.Flag{Kind: "artifact_incomplete", Message: message}
}

// save stores an artifact in the results and, if carry is not nil, there too, where secrets are not redacted.
func (a *attempt) save(ctx context.Context, sb providers.Sandbox, item artifact, carry *tar.Writer) ([]string, error) {
	source := path.Clean(item.source)
	destination := path.Join("artifacts", cmp.Or(item.destination, source))
	if !path.IsAbs(source) {
		dir, err := a.workdir(ctx, sb)
		if err != nil {
			return nil, err
		}
		source = path.Join(dir, source)
	}
	// Other folders are made for what they hold, and those that the verifier has already keep their modes.
	empty := map[string]*tar.Header{}
	skipped, err := sandboxio.WalkWithFolders(ctx, sb, source, downloadLimit, func(name string, header *tar.Header, r io.Reader) error {
		if item.excludes(name) {
			return nil
		}
		_, inside, _ := strings.Cut(name, "/")
		// The verifier's own folders take nothing from the agent, however wide the artifact.
		file := path.Join(source, inside)
		carried := carry != nil && !under(file, "/logs/verifier") && !under(file, "/"+a.layout.tests)
		delete(empty, path.Dir(file))
		if header.Typeflag == tar.TypeDir {
			if carried {
				empty[file] = &tar.Header{Name: file[1:] + "/", Typeflag: tar.TypeDir, Mode: header.Mode & 0o1777}
			}
			return nil
		}
		if carried {
			copied := &tar.Header{Name: file[1:], Mode: header.Mode & 0o777, Size: header.Size, ModTime: header.ModTime}
			if err := carry.WriteHeader(copied); err != nil {
				return err
			}
			r = io.TeeReader(r, carry)
		}
		return a.Files.Write(path.Join(destination, inside), r)
	})
	for _, header := range empty {
		err = cmp.Or(err, carry.WriteHeader(header))
	}
	return skipped, err
}

func under(file, dir string) bool { return strings.HasPrefix(file+"/", dir+"/") }

// excludes matches as tar does: a pattern may match any run of a name's parts.
func (item artifact) excludes(name string) bool {
	parts := strings.Split(name, "/")
	return slices.ContainsFunc(item.exclude, func(pattern string) bool {
		pattern = path.Clean(pattern)
		length := 1 + strings.Count(pattern, "/")
		for i := 0; i+length <= len(parts); i++ {
			if matched, _ := path.Match(pattern, path.Join(parts[i:i+length]...)); matched {
				return true
			}
		}
		return false
	})
}
