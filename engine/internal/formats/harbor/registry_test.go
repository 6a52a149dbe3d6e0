package harbor

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/testdata/testenv"
)

func TestTheLatestVersionIsHarbors(t *testing.T) {
	all := strings.Fields("zeta alpha 0.9 1.0.dev1 1.0a1.dev2 1.0a1 1.0-beta.2 1.0rc1 1.0 1.0.0 1.0+abc 1.0+5 1.0.post1.dev0 1.0-1 v1.9 1.10 1!0.1 head")
	var pairs [][]string
	var ours []string
	for _, a := range all {
		for _, b := range all {
			pairs, ours = append(pairs, []string{a, b}), append(ours, latest([]string{a, b}))
		}
	}
	const script = "import json, sys\nfrom harbor.registry.client.base import resolve_version\nprint(*map(resolve_version, json.loads(sys.argv[1])))"
	given, _ := json.Marshal(pairs)
	harbors, err := exec.CommandContext(t.Context(), testenv.Need(t, "GALLEY_TEST_PYTHON", "a Python with Harbor"), "-c", script, string(given)).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Fields(string(harbors)), ours)
}

// listedIDs loads the tasks of a registry, each of which must be sound.
func listedIDs(t *testing.T, req formats.Request) (ids []string, revision string) {
	t.Helper()
	set, err := Format.Load(t.Context(), req)
	require.NoError(t, err)
	for _, entry := range set.Entries {
		require.NoError(t, entry.Err)
		ids = append(ids, entry.ID)
	}
	return ids, set.Revision
}

func TestARegistryByPath(t *testing.T) {
	dir := testenv.Write(t, map[string]string{"tasks/a/task.toml": "", "tasks/b/task.toml": "", "registry.json": `[
		{"name": "mine", "version": "1.9", "tasks": [{"name": "a", "path": "tasks/a"}]},
		{"name": "mine", "version": "1.10", "tasks": [{"name": "second", "path": "tasks/b"}, {"name": "a", "path": "tasks/a"}]},
		{"name": "other", "version": "1", "tasks": [{"name": "a", "path": "tasks/a"}, {"name": "a", "path": "tasks/b"}]}]`})
	request := func(dataset, earlier string) formats.Request {
		return formats.Request{Path: filepath.Join(dir, "registry.json"), Params: plan.Params{"dataset": dataset}, EarlierRevision: earlier}
	}
	ids, newer := listedIDs(t, request("mine", ""))
	assert.Equal(t, []string{"second", "a"}, ids)
	ids, older := listedIDs(t, request("mine@1.9", newer))
	assert.Equal(t, []string{"a"}, ids)
	_, resumed := listedIDs(t, request("mine", older))
	assert.Equal(t, older, resumed, "a run keeps its version")

	for dataset, want := range map[string]string{
		"": "'dataset: NAME[@VERSION]': mine, other", "mien": `did you mean "mine"`, "mine@2": `no version "2", but only 1.9, 1.10`,
		"other": `two tasks with the id "a"`,
	} {
		_, err := Format.Load(t.Context(), request(dataset, ""))
		require.ErrorContains(t, err, want)
	}
	for text, want := range map[string]string{
		"{}": "registry.json:1: this cannot be a JSON object", "[\n{\"version\": 1.0}]": "registry.json:2: version cannot be a JSON number",
		"[\n\n{": "registry.json:3:", "[]": "lists no data set", "[{}]": "entry 1 has no name",
	} {
		_, err := Format.Load(t.Context(), formats.Request{Path: filepath.Join(testenv.Write(t, map[string]string{"registry.json": text}), "registry.json")})
		require.ErrorContains(t, err, want)
	}
}

func TestARegistryByURL(t *testing.T) {
	testenv.Programs(t, "git")
	repo := testenv.Write(t, map[string]string{"tasks/a/task.toml": "[agent]\ntimeout_sec = 1\n"})
	outside := testenv.Write(t, map[string]string{"task.toml": ""})
	require.NoError(t, os.Symlink(outside, filepath.Join(repo, "link")))
	git := func(args ...string) string {
		out, err := exec.CommandContext(t.Context(), "git", slices.Concat([]string{"-C", repo, "-c", "user.name=a", "-c", "user.email=a@example.com"}, args)...).Output()
		require.NoError(t, err)
		return strings.TrimSpace(string(out))
	}
	git("init", "-q")
	git("add", ".")
	git("commit", "-qm", "one")
	first := git("rev-parse", "HEAD")
	require.NoError(t, os.WriteFile(filepath.Join(repo, "tasks/a/task.toml"), []byte("[agent]\ntimeout_sec = 2\n"), 0o644))
	git("commit", "-qam", "two")
	const remote = "https://git.invalid/tasks" // which git is told is the folder
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url."+repo+".insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", remote)

	var served atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/registry.json" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, served.Load().(string))
	}))
	defer server.Close()
	serve := func(tasks ...listedTask) {
		text, _ := json.Marshal([]dataset{{Name: "mine", Version: "head", Tasks: tasks}})
		served.Store(string(text))
	}
	req := formats.Request{CacheDir: t.TempDir(), Params: plan.Params{"registry_url": server.URL + "/registry.json"}}

	serve(listedTask{"pinned", "tasks/a", remote, first}, listedTask{"moving", "tasks/a", remote, ""})
	set, err := Format.Load(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, []plan.Seconds{1, 2}, []plan.Seconds{set.Entries[0].Facts.Timeouts.Agent, set.Entries[1].Facts.Timeouts.Agent})

	for want, task := range map[string]listedTask{
		"on this machine":            {"a", outside, "", ""},
		"by https or ssh, and not /": {"a", "tasks/a", repo, ""},
		"and not file://":            {"a", "tasks/a", "file://" + repo, ""},
		"and not ext::":              {"a", "tasks/a", "ext::true", ""},
		"not a path inside":          {"a", "../a", remote, ""},
		"is no commit":               {"a", "tasks/a", remote, "--depth=2"},
		"link has no task.toml":      {"a", "link", remote, ""},
	} {
		serve(task)
		refused, err := Format.Load(t.Context(), req)
		require.NoError(t, err)
		require.ErrorContains(t, refused.Entries[0].Err, want)
	}

	resumed := req
	resumed.EarlierRevision = set.Revision
	ids, revision := listedIDs(t, resumed)
	assert.Equal(t, []string{"pinned", "moving"}, ids, "a run keeps its tasks, whatever the address has by then")
	assert.Equal(t, set.Revision, revision)

	served.Store(strings.Repeat(" ", maxRegistry+1))
	_, err = Format.Load(t.Context(), req)
	require.ErrorContains(t, err, "limit of 64 MiB")
	req.Params = plan.Params{"registry_url": server.URL + "/missing?token=hidden"}
	_, err = Format.Load(t.Context(), req)
	require.EqualError(t, err, "fetching "+server.URL+"/missing: 404 Not Found")
}
