package sandboxio_test

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/providers"
)

// forged is a sandbox whose tar has been replaced, so that it sends any archive.
type forged struct {
	providers.Sandbox
	entries []tar.Header
	err     error
}

func (f forged) Download(_ context.Context, _ string, w io.Writer) error {
	tw := tar.NewWriter(w)
	for _, header := range f.entries {
		if err := tw.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := io.CopyN(tw, zeros{}, header.Size); err != nil {
			return err
		}
	}
	return errors.Join(tw.Close(), f.err)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func walk(t *testing.T, sb forged) (visited, skipped []string, err error) {
	skipped, err = sandboxio.Walk(t.Context(), sb, "/logs", sandboxio.Limit{Bytes: 100, Entries: 10},
		func(name string, _ *tar.Header, _ io.Reader) error {
			visited = append(visited, name)
			return nil
		})
	return visited, skipped, err
}

func TestOnlyPlainFilesWithSafeNamesComeOut(t *testing.T) {
	visited, skipped, err := walk(t, forged{entries: []tar.Header{
		{Name: "logs/", Typeflag: tar.TypeDir}, {Name: "logs/é 1.txt", Size: 3},
		{Name: "logs/../../up"}, {Name: "/etc/passwd"}, {Name: "logs/\x1b[2J"}, {Name: "logs/" + strings.Repeat("x", 300)},
		{Name: "logs/link", Typeflag: tar.TypeSymlink, Linkname: "/etc/passwd"}, {Name: "logs/pipe", Typeflag: tar.TypeFifo},
	}})
	require.NoError(t, err)
	assert.Equal(t, []string{"logs/é 1.txt"}, visited)
	assert.Len(t, skipped, 6)
}

func TestADownloadPastItsLimitIsRefusedUnread(t *testing.T) {
	_, _, err := walk(t, forged{entries: []tar.Header{{Name: "logs/huge", Size: 1 << 50}}})
	require.ErrorIs(t, err, sandboxio.ErrTooLarge)
	_, _, err = walk(t, forged{entries: slices.Repeat([]tar.Header{{Name: "logs/a"}}, 11)})
	require.ErrorContains(t, err, "more than 10 files")
}

func TestAFailedDownloadIsAnErrorEvenIfItsArchiveIsWhole(t *testing.T) {
	lost := errors.New("lost")
	_, _, err := walk(t, forged{entries: []tar.Header{{Name: "logs/a"}}, err: lost})
	require.ErrorIs(t, err, lost)
}

func TestReadFileFollowsNoLink(t *testing.T) {
	link := forged{entries: []tar.Header{{Name: "reward.txt", Typeflag: tar.TypeSymlink, Linkname: "/etc/passwd"}}}
	_, err := sandboxio.ReadFile(t.Context(), link, "/logs/reward.txt", 100)
	require.ErrorContains(t, err, "is not a regular file")
}
