package envstate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/envstate"
	"github.com/galley/galley/envstate/testdata/fakecloud"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

const key = "plainword-4821" // the environment key of testdata/sandbox.yaml

// project is a project under test, with what it has told the user.
type project struct {
	envstate.Project
	t     *testing.T
	notes []string
}

func newProject(t *testing.T, config string) *project {
	p := &project{t: t}
	p.Dir = testenv.Write(t, map[string]string{".agentkit/sandbox.yaml": config})
	p.Progress = func(line string) {
		assert.NotContains(t, line, key)
		p.notes = append(p.notes, line)
	}
	return p
}

// inCloud returns a project whose Tool, tool-123, is ready in a fake account. Edits are pairs of old and new text.
func inCloud(t *testing.T, edits ...string) (*project, *fakecloud.Cloud) {
	t.Setenv("HOME", t.TempDir())
	cloud := fakecloud.Start(t.Setenv)
	t.Cleanup(cloud.Close)
	cloud.Tools["tool-123"] = fakecloud.Object{"Status": "Ready", "ImageUrl": "registry.example.com/tool:1"}
	edits = append(edits, `id: ""`, `id: "tool-123"`)
	return newProject(t, strings.NewReplacer(edits...).Replace(sample(t, "sandbox.yaml"))), cloud
}

func sample(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

func (p *project) path(name string) string { return filepath.Join(p.Dir, ".agentkit", name) }

func (p *project) read(name string) string {
	text, err := os.ReadFile(p.path(name))
	require.NoError(p.t, err)
	return string(text)
}

func (p *project) write(name, text string) {
	require.NoError(p.t, os.WriteFile(p.path(name), []byte(text), 0o644))
}

func (p *project) said() string { return strings.Join(p.notes, "\n") }

func (p *project) create() (*envstate.State, error) {
	return p.Create(p.t.Context(), envstate.CreateOptions{})
}

func (p *project) mustCreate() *envstate.State {
	state, err := p.create()
	require.NoError(p.t, err)
	require.Equal(p.t, "ready", state.Status)
	return state
}

func (p *project) status() *envstate.State {
	state, err := p.Status(p.t.Context())
	require.NoError(p.t, err)
	return state
}

func yes(string) error { return nil }

func printed(t *testing.T, v any) string {
	text, err := json.Marshal(v)
	require.NoError(t, err)
	return string(text)
}

func requireRefusal(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.ErrorAs(t, err, new(*envstate.Refusal))
	assert.NotContains(t, err.Error(), key)
}
