package container

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// An outcome must not depend on an archive's size, so a keeper leaves to the engine all that some tar does otherwise.

// smallArchive is the most that a keeper moves. Past it, a call's own cost no longer matters.
const smallArchive = 128 << 10

// upload unpacks a small archive. If it does not, it returns the whole archive again.
func (k *keeper) upload(ctx context.Context, archive io.Reader) (undone io.Reader, err error) {
	if k == nil {
		return archive, nil
	}
	start, err := io.ReadAll(io.LimitReader(archive, smallArchive))
	if err != nil {
		return nil, err
	}
	if len(start) < smallArchive && k.unpack(ctx, start) {
		return nil, nil
	}
	return io.MultiReader(bytes.NewReader(start), archive), nil
}

func (k *keeper) unpack(ctx context.Context, archive []byte) bool {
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
	out, code, ok := k.run(ctx, plainTar+fmt.Sprintf(`umask 022; exec 3>&1
		for d in %s; do [ ! -h "$d" ] && { [ -d "$d" ] || [ ! -e "$d" ]; } || exit; done
		{ printf %%s '%s' || echo failed >&3; } | { base64 -d || echo failed >&3; } | tar --numeric-owner -xpf - -C /`,
		shellescape.QuoteCommand(folders), base64.StdEncoding.EncodeToString(archive)))
	return ok && code == 0 && len(out) == 0
}

// download returns the archive of a small file or folder.
func (k *keeper) download(ctx context.Context, file string) (archive []byte, ok bool) {
	if file != path.Clean(file) || strings.Contains(file, `\`) { // which GNU tar takes for an escape
		return nil, false
	}
	out, _, _ := k.run(ctx, plainTar+fmt.Sprintf("{ tar -cf - -C %s -- %s && printf whole; } | head -c %d",
		shellescape.Quote(path.Dir(file)), shellescape.Quote(path.Base(file)), smallArchive))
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
