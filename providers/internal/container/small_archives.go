package container

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/shell"
)

// A Docker engine spends tens of milliseconds on each archive that it moves, so small ones go through the image's own
// tar, in a channel. An outcome must not depend on an archive's size, so the engine handles any that tars treat
// differently, and any on which tar fails. It also handles all of them if the agent is not root, so that root's tar
// never meets that agent's files.

// smallArchive is the size from which a call's own cost no longer matters.
const smallArchive = 128 << 10

func (s *Sandbox) usesOwnTar() bool { return s.channels != nil && s.agentIsRoot }

// peekSmall returns the whole archive again, and its bytes if it is small and so may go through a channel.
func (s *Sandbox) peekSmall(ctx context.Context, archive io.Reader) (whole io.Reader, small []byte, err error) {
	if !s.usesOwnTar() {
		return archive, nil, nil
	}
	head := shell.EndingWith(ctx, io.LimitReader(archive, smallArchive))
	defer head.Close()
	start, err := io.ReadAll(head)
	if len(start) < smallArchive {
		return bytes.NewReader(start), start, err
	}
	return io.MultiReader(bytes.NewReader(start), archive), nil, err
}

// runTar returns what a script printed, if it succeeded.
func (s *Sandbox) runTar(ctx context.Context, script string, input io.Reader) (out []byte, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, choreTime)
	defer cancel()
	var stdout boundedBuffer
	_, err := s.run(ctx, shell.Process{User: providers.Root, Dir: "/", Stdin: input, Stdout: &stdout}, plainTar+script)
	return stdout.kept.Bytes(), err == nil
}

// unpackSmall reports whether it has unpacked the archive.
func (s *Sandbox) unpackSmall(ctx context.Context, archive []byte) bool {
	entries, ok := entriesOf(archive)
	if !ok {
		return false
	}
	var folders []string
	links := map[string]bool{}
	for _, entry := range entries {
		name := path.Join("/", entry.Name)
		if links[name] { // GNU tar makes some links last, over what should replace them
			return false
		}
		if links[name] = entry.Typeflag == tar.TypeSymlink; entry.Typeflag == tar.TypeDir {
			folders = append(folders, name)
		}
	}
	// BusyBox's tar keeps a link or a file that a folder should replace.
	_, ok = s.runTar(ctx, fmt.Sprintf(`umask 022
		for d in %s; do [ ! -h "$d" ] && { [ -d "$d" ] || [ ! -e "$d" ]; } || exit; done
		exec tar --numeric-owner -xpf - -C /`, shellescape.QuoteCommand(folders)), bytes.NewReader(archive))
	return ok
}

// packSmall returns the archive of a small file or folder.
func (s *Sandbox) packSmall(ctx context.Context, file string) (archive []byte, ok bool) {
	if !s.usesOwnTar() || file != path.Clean(file) || strings.Contains(file, `\`) { // which GNU tar takes for an escape
		return nil, false
	}
	out, _ := s.runTar(ctx, fmt.Sprintf("{ tar -cf - -C %s -- %s && printf whole; } | head -c %d",
		shellescape.Quote(path.Dir(file)), shellescape.Quote(path.Base(file)), smallArchive), nil)
	archive, whole := bytes.CutSuffix(out, []byte("whole"))
	if !whole || len(out) >= smallArchive {
		return nil, false
	}
	// Of a file's hard links, tar gives the content to whichever the disk lists first.
	entries, ok := entriesOf(archive)
	return archive, ok && !slices.ContainsFunc(entries, func(entry *tar.Header) bool { return entry.Typeflag == tar.TypeLink })
}

// entriesOf is not ok for an archive that is empty or unsound.
func entriesOf(archive []byte) (entries []*tar.Header, ok bool) {
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		entry, err := r.Next()
		if err != nil {
			return entries, errors.Is(err, io.EOF) && len(entries) > 0
		}
		entries = append(entries, entry)
	}
}
