package providertest

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers"
)

// files has two sizes, as a driver may move small archives in another way.
func (s suite) files(t *testing.T) {
	t.Run("small", func(t *testing.T) { s.moveFiles(t, everyByte()) })
	t.Run("large", func(t *testing.T) { s.moveFiles(t, bytes.Repeat(everyByte(), 4096)) })
}

func (s suite) moveFiles(t *testing.T, data []byte) {
	sb := s.start(t, s.spec())
	script := []byte("#!/bin/sh\necho ran\n")

	var archive bytes.Buffer
	tw := tar.NewWriter(&archive)
	for name, content := range map[string][]byte{"new/deep/da ta é": data, "new/run.sh": script} {
		require.NoError(t, tw.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		_, err := tw.Write(content)
		require.NoError(t, err)
	}
	require.NoError(t, tw.Close())
	require.NoError(t, sb.Upload(t.Context(), &archive))

	assert.Equal(t, "ran\n", sh(t, sb, `"$GALLEY_ROOT/new/run.sh"; ln -s /etc/passwd "$GALLEY_ROOT/new/link"`))
	assert.Equal(t, map[string]string{
		"new": "", "new/deep": "", "new/deep/da ta é": string(data), "new/run.sh": string(script), "new/link": "-> /etc/passwd",
	}, download(t, sb, "/new"))
	assert.Equal(t, map[string]string{"run.sh": string(script)}, download(t, sb, "/new/run.sh"))
	assert.Equal(t, map[string]string{"link": "-> /etc/passwd"}, download(t, sb, "/new/link"), "a link is not followed")
	require.ErrorIs(t, sb.Download(t.Context(), "/new/missing", io.Discard), fs.ErrNotExist)
	require.ErrorIs(t, sb.Download(t.Context(), "/new", fullDisk{}), errFull)
}

func download(t *testing.T, sb providers.Sandbox, path string) map[string]string {
	t.Helper()
	var archive bytes.Buffer
	require.NoError(t, sb.Download(t.Context(), path, &archive))
	files := map[string]string{}
	for tr := tar.NewReader(&archive); ; {
		header, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		content, err := io.ReadAll(tr)
		require.NoError(t, err)
		if header.Typeflag == tar.TypeSymlink {
			content = []byte("-> " + header.Linkname)
		}
		files[strings.TrimSuffix(header.Name, "/")] = string(content)
	}
}
