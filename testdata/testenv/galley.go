package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Galley returns the path of a new, static galley for an operating system. make build compiles it, so tests run what
// is released, and after the first of them the rest only have to link.
func Galley(t testing.TB, goos string) string {
	t.Helper()
	Programs(t, "make")
	binary := filepath.Join(t.TempDir(), "galley")
	goMod, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	require.NoError(t, err)
	build := exec.CommandContext(t.Context(), "make", "-C", filepath.Dir(string(goMod)), "build", "BIN="+binary, "VERSION=devel")
	build.Env = append(os.Environ(), "GOOS="+goos)
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}
