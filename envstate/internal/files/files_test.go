package files

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/envstate/internal/backend"
)

// withSample returns a project that has a sample of a stored format. The samples are never edited.
func withSample(t *testing.T, sample string, path func(string) string) string {
	dir := t.TempDir()
	text, err := os.ReadFile(filepath.Join("../../testdata", sample))
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(filepath.Join(dir, Folder), 0o755))
	require.NoError(t, os.WriteFile(path(dir), text, 0o600))
	return dir
}

func TestSettingsOfVersion1OpenWhole(t *testing.T) {
	t.Setenv("QUEUE_KEY", "plainword-4821")
	c, err := LoadConfig(withSample(t, "sandbox-v1.yaml", ConfigPath))
	require.NoError(t, err)
	assert.Empty(t, c.Misspelt())
	is := func(want any) func(any, error) {
		return func(got any, err error) {
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
	site := backend.Site{Backend: "agentkit", Cloud: "volcengine", Region: "cn-shanghai"}
	is(site)(c.Site())
	site.Region = "cn-beijing"
	is(ToolRecord{"tool-123", "galley-tool-k3v7q2m4x6ab", site})(c.ToolRecord())
	tool := backend.ToolSpec{
		Image: "registry.example.com/tool:1", Command: "/opt/gem/run.sh", Port: 8080,
		Size: backend.Size{CPUMilli: 2000, MemoryMB: 4096}, Env: map[string]string{"LANG": "C.UTF-8"},
	}
	is(tool)(c.Tool())
	runtime := backend.RuntimeSpec{
		ToolID: "tool-123", Image: "registry.example.com/runtime:1", Role: "evals",
		Size: backend.Size{CPUMilli: 1000, MemoryMB: 2048},
		Env: map[string]string{
			"LOG_LEVEL": "debug", backend.EnvToolID: "tool-123", backend.EnvEnvironmentID: "env_test",
			backend.EnvBaseURL: "https://queue.example.com", backend.EnvKey: "plainword-4821",
		},
	}
	is(runtime)(c.Runtime(site, ""))
	runtime.Role, runtime.Binary, runtime.Network, runtime.Socket = "", "bin/galley", "evals", "/run/docker.sock"
	runtime.MaxSessions, runtime.SandboxSize, runtime.SandboxEnv = 8, tool.Size, tool.Env
	is(runtime)(c.Runtime(backend.Site{Backend: backend.Docker}, ""))
}

func TestStateOfVersion1OpensWhole(t *testing.T) {
	s, err := LoadState(withSample(t, "environment-v1.yaml", StatePath))
	require.NoError(t, err)
	for _, f := range s.fields() {
		assert.NotEmpty(t, *f.value, "the sample has no %s", f.path)
	}
	assert.Len(t, s.Previous, 1)
}
