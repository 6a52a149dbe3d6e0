package daytona_test

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers/internal/cloudtest"
)

func TestWhatDaytonaWouldDropFromAContextArrives(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: "unpacked", Mode: 0o644}))
	require.NoError(t, w.Close())
	const dockerfile = "FROM rig/busybox\nCOPY . /app\nADD a.tar /added/\nRUN --mount=target=/m readlink /m/link >/mounted\n"
	spec := cloudtest.Task(t, map[string]string{"environment/Dockerfile": dockerfile, "environment/a.tar": packed.String()})
	dir := filepath.Join(spec.TaskDir, "environment")
	require.NoError(t, os.Symlink("/etc/passwd", filepath.Join(dir, "link")))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "empty"), 0o700))

	a := newAccount(t, cloudtest.Docker(t))
	const look = "cd /app; ls -A . /added; readlink link; stat -c %a empty; cat /mounted Dockerfile"
	const want = ".:\nDockerfile\na.tar\nempty\nlink\n\n/added:\nunpacked\n/etc/passwd\n700\n/etc/passwd\n" + dockerfile
	assert.Equal(t, want, cloudtest.RunIn(t, a.Provider, spec, look))

	another, err := target.Open(t, a.Env(), nil)
	require.NoError(t, err)
	cloudtest.RunIn(t, another, spec, ":")
	assert.EqualValues(t, 1, a.Uploads.Load(), "a later run finds the context there")
}
