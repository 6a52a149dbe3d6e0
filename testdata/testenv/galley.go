package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Galley returns the path of a new, static galley for an operating system. It is compiled with the flags of make build,
// so that after either of them the other only has to link.
func Galley(t testing.TB, goos string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "galley")
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary,
		"github.com/galley/galley/cmd/galley")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos)
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}
