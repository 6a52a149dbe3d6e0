// Package testenv gives galley's own tests what they need from outside the repository: a Docker engine kept for tests,
// and real benchmark data. Where one is missing a test is skipped, except in CI, where it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Images that the test engine holds.
const (
	Busybox = "rig/busybox" // sh, and no bash
	Debian  = "rig/debian"  // bash, git, python3, pytest and tmux
)

// Main runs a package's tests with credentials out of reach, and with DOCKER_HOST naming the test engine or nothing
// that exists, so that no test can reach the user's own engine. Call it from TestMain.
func Main(m interface{ Run() int }) int {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{
			"ANTHROPIC_", "CLAUDE_", "OPENAI_", "AWS_", "AZURE_", "GOOGLE_", "VOLC", "BYTEPLUS_", "AGENTKIT_",
			"MODAL_", "DAYTONA_", "KUBE", "HF_TOKEN", "DOCKER_TLS", "DOCKER_CERT", "DOCKER_CONTEXT", "DOCKER_AUTH",
		} {
			if strings.HasPrefix(name, prefix) && os.Getenv("GALLEY_LIVE") == "" {
				os.Unsetenv(name)
			}
		}
	}
	os.Unsetenv("GALLEY_CONFIG")
	empty, err := os.MkdirTemp("", "galley-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(empty)
	host := os.Getenv("GALLEY_TEST_DOCKER")
	if host == "" {
		host = "unix://" + filepath.Join(empty, "none.sock")
	}
	os.Setenv("DOCKER_HOST", host)
	os.Setenv("DOCKER_CONFIG", empty)
	os.Setenv("GALLEY_CACHE_DIR", filepath.Join(empty, "cache"))
	return m.Run()
}

// Docker returns the address of the test engine, which GALLEY_TEST_DOCKER names.
func Docker(t testing.TB) string {
	t.Helper()
	return Need(t, "GALLEY_TEST_DOCKER", "a Docker engine with the test images")
}

// Data returns a path inside the folder of real benchmark data, which GALLEY_TEST_DATA names.
func Data(t testing.TB, path ...string) string {
	t.Helper()
	return filepath.Join(append([]string{Need(t, "GALLEY_TEST_DATA", "real benchmark data")}, path...)...)
}

// Need returns the variable that names something that the test needs.
func Need(t testing.TB, variable, what string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		Lack(t, what, "set "+variable)
	}
	return value
}

// Programs skips a test unless each of the programs is on the PATH.
func Programs(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Lack(t, name, "put "+name+" on the PATH")
		}
	}
}

// Lack skips a test for want of something, or fails it in CI. make test groups its list of skips by how.
func Lack(t testing.TB, what, how string) {
	t.Helper()
	if os.Getenv("GALLEY_TEST_ALL") != "" {
		t.Fatalf(lacks, what, how)
	}
	t.Skipf(lacks, what, how)
}

// lacks is the form that testdata/gotest looks for.
const lacks = "needs %s: %s"

// Live skips a test, in CI too, unless GALLEY_LIVE lets it use the user's own account with the provider.
func Live(t testing.TB, provider string) {
	t.Helper()
	if os.Getenv("GALLEY_LIVE") != provider {
		t.Skipf(lacks, "your own account or cluster", "set GALLEY_LIVE to the provider's name")
	}
}

// Write makes a temporary folder that holds files, keyed by their paths inside it.
func Write(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
