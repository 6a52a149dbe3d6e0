package harbor

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/formats/internal/taskfile"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/internal/task/tasktest"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

// byFolder is the format as Terminal-Bench has it.
var byFolder = formats.Format{Load: func(ctx context.Context, req formats.Request) (formats.Set, error) {
	req.Params = req.Params.Merge(plan.Params{"task_ids": "folder"})
	return Format.Load(ctx, req)
}}

func load(t testing.TB, b formats.Format, path string, params plan.Params) []formats.Entry {
	t.Helper()
	set, err := b.Load(t.Context(), formats.Request{Path: path, Params: params})
	require.NoError(t, err)
	return set.Entries
}

func loadOne(t testing.TB, files map[string]string) formats.Entry {
	t.Helper()
	entries := load(t, Format, testenv.Write(t, files), nil)
	require.Len(t, entries, 1)
	return entries[0]
}

func ready(t testing.TB, entry formats.Entry) (task.Brief, error) {
	t.Helper()
	require.NoError(t, entry.Err)
	return tasktest.Brief(t, entry.Task, plan.Plan{Provider: "host_process"})
}

const everything = `schema_version = "1.4"
artifacts = ["/app/out.txt", {source = "/data", exclude = ["*.tmp"]}]

[task]
name = "acme/café"

[metadata]
tags = ["a"]
added = 2026-01-31

[agent]
timeout_sec = 90.5
user = 1000
network_mode = "allowlist"
allowed_hosts = ["API.example.com."]

[verifier]
timeout_sec = 30

[environment]
docker_image = "acme/web:1"
build_timeout_sec = 120.0
workdir = "/srv/site/"
cpus = 0.5
memory = "2G"
storage_mb = 1024
gpus = 1
gpu_types = ["H100"]
allow_internet = false
mcp_servers = []
env = {TOKEN = "${TOKEN}"}
`

func TestSettingsBecomeFacts(t *testing.T) {
	want := plan.Task{
		ID: "acme/café", Metadata: plan.Params{"tags": []any{"a"}, "added": "2026-01-31"},
		Environment: plan.TaskEnvironment{
			DockerImage: "acme/web:1", Dockerfile: "environment/Dockerfile", DockerfileWorkdir: "/app",
			Dockerfiles: map[string]string{"environment/Dockerfile": "FROM a WORKDIR /app"},

			Resources: plan.Resources{CPU: 0.5, MemoryMB: 2048, StorageMB: 1024, GPU: 1, GPUTypes: []string{"H100"}},
		},
		Workdir: "/srv/site", User: "1000", Env: map[string]string{"TOKEN": "${TOKEN}"},
		Timeouts: plan.Timeouts{Setup: 120, Agent: 90.5, Verifier: 30},
		Network:  plan.Network{Mode: plan.Allowlist, AllowedHosts: []string{"api.example.com"}}, SetupNetwork: plan.Network{Mode: plan.NoNetwork},
		Verifier: plan.TaskVerifier{User: "0", Network: plan.Network{Mode: plan.NoNetwork}},
	}
	for name, save := range map[string]func(string) string{
		"clean":   func(s string) string { return s },
		"windows": func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
		"old mac": func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"spaced":  func(s string) string { return "\n\n" + strings.ReplaceAll(s, "\n", " \n\n") },
	} {
		entry := loadOne(t, map[string]string{
			"task.toml": save(everything), "environment/Dockerfile": save("FROM a\nWORKDIR /app\n"),
		})
		require.NoError(t, entry.Err, name)
		texts := entry.Facts.Environment.Dockerfiles
		texts["environment/Dockerfile"] = strings.Join(strings.Fields(texts["environment/Dockerfile"]), " ")
		assert.Equal(t, want, *entry.Facts, name)
		assert.Empty(t, entry.Warnings, name)
		assert.False(t, entry.Fresh, name)
	}
}

func TestSeparateVerifier(t *testing.T) {
	entry := loadOne(t, map[string]string{"tests/Dockerfile": "FROM a", "task.toml": `
[environment]
network_mode = "no-network"
[verifier.environment]
docker_image = "acme/judge"
memory_mb = 512`})
	require.NoError(t, entry.Err)
	assert.True(t, entry.Fresh)
	assert.Equal(t, plan.TaskEnvironment{VerifierImage: "acme/judge", VerifierDockerfile: "tests/Dockerfile", Dockerfiles: map[string]string{"tests/Dockerfile": "FROM a"}},
		entry.Facts.Environment)
	assert.Equal(t, plan.TaskVerifier{Resources: plan.Resources{MemoryMB: 512}, Network: plan.Network{Mode: plan.Public}},
		entry.Facts.Verifier)
	assert.Equal(t, plan.Timeouts{Verifier: 600}, entry.Facts.Timeouts)
}

func TestFaultsGiveTheirLine(t *testing.T) {
	for _, tt := range []struct{ toml, want string }{
		{"[agent]\ntimeout_sec = ", "task.toml:2: invalid TOML"},
		{"[agent]\ntimeout_sec =\u00a05", "(the line holds a no-break space)"},
		{"[agent]\n\n[agent]", "task.toml:3: invalid TOML"},
		{"\nagent = 3", "task.toml:2: agent: want a table, got 3"},
		{"[agent]\ntimeout_sec = '9'", `task.toml:2: agent.timeout_sec: want a number of seconds, got the string "9"`},
		{"\n[agent]\ntimeout_sec = nan", "task.toml:2: agent: timeout_sec: NaN is not a finite number"},
		{"[environment]\ncpus = -1", "task.toml:2: environment.cpus: want a number of CPUs from 0"},
		{"[environment]\nmemory = 2048", "task.toml:2: environment.memory: 2048 has no unit: write memory_mb = 2048"},
		{"[environment]\nmemory = '2048'", "task.toml:2: environment.memory: 2048 has no unit: write memory_mb = 2048"},
		{"[environment]\nmemory = '1G'\nmemory_mb = 512", "task.toml:2: environment.memory: is 1024 MiB, but memory_mb is 512"},
		{"[environment]\ndocker_image = 'A B'", `task.toml:2: environment.docker_image: "A B" is not an image reference`},
		{"[environment]\nallowed_hosts = ['a.io']", `task.toml:2: environment.allowed_hosts: needs network_mode = "allowlist"`},
		{"[environment]\nnetwork_mode = 'no_network'", `(did you mean "no-network"?)`},
		{"[environment.env]\nA = 'a'\nB = 1.5", "task.toml:3: environment.env.B: want a string"},
		{"\n[environment.healthcheck]\nretries = 1", "task.toml:2: environment.healthcheck.command: is missing"},
		{"[[verifier.collect]]\ncommand = 'a'\n[[verifier.collect]]\ncommand = 1", "task.toml:4: verifier.collect.2.command"},
		{"[verifier]\nenvironment_mode = 'shared'\n[verifier.environment]", "task.toml:2: verifier.environment_mode"},
		{"\nartifacts = ['/a/../b']", `task.toml:2: artifacts.1.source: "/a/../b" must not`},
		{"artifacts = [{source = '/a', destination = '../b'}]", "task.toml:1: artifacts.1.destination"},
		{"[metadata]\nby = 'Ren\xe9e'", "task.toml:2: not UTF-8 text"},
		{"a = " + strings.Repeat("[", 50) + strings.Repeat("]", 50), "task.toml:1: a: nested more than 32 deep"},
		{strings.Repeat("#", 2<<20), "task.toml is larger than the limit of 1MiB"},
		{"artifacts = [" + strings.Repeat("'/a',", 20_000) + "]", "more than the limit of 10000 settings"},
		{strings.Repeat("a = 1\n", 20_000), "task.toml holds more than the limit of 10000 settings"},
	} {
		assert.ErrorContains(t, loadOne(t, map[string]string{"task.toml": tt.toml}).Err, tt.want)
	}
}

func TestMisspeltKeysDrawWarnings(t *testing.T) {
	entry := loadOne(t, map[string]string{"task.toml": "[environment]\nmemroy_mb = 128\n[verifer]\n[metadata]\nany = 1"})
	require.NoError(t, entry.Err)
	require.Len(t, entry.Warnings, 2)
	assert.Contains(t, entry.Warnings[0], `task.toml:3: ignoring the unknown key verifer (did you mean "verifier"?)`)
	assert.Contains(t, entry.Warnings[1],
		`task.toml:2: ignoring the unknown key environment.memroy_mb (did you mean "memory_mb"?)`)

	entry = loadOne(t, map[string]string{"task.toml": "environment.image = 'a'"})
	assert.Contains(t, strings.Join(entry.Warnings, ""), `(did you mean "docker_image"?)`)
}

func TestUnsupportedFeaturesAreNamed(t *testing.T) {
	for _, tt := range []struct{ file, content, want string }{
		{"task.toml", "artifacts = [{source = '/a', service = 'db'}]", `names a service that the plan lacks: unknown service "db"`},
		{"task.toml", "verifier.collect = [{command = 'a', service = 'db'}]", `unknown service "db"`},
		{"task.toml", "[environment]\nos = 'Windows'", "task.toml:2: galley cannot run a task with Windows"},
		{"task.toml", "[environment.tpu]\ntype = 'v5'", "a TPU"},
		{"environment/Dockerfile", "FROM a", "host_process has none; use --env docker"},
	} {
		files := map[string]string{"task.toml": ""}
		files[tt.file] = tt.content
		entry := loadOne(t, files)
		require.NoError(t, entry.Err)
		assert.ErrorContains(t, entry.Task.Supports(tasktest.Setting(t, plan.Plan{Provider: "host_process"})), tt.want)
	}
}

func TestNoTaskDropsOut(t *testing.T) {
	dir := testenv.Write(t, map[string]string{
		"tasks/a b é/task.toml": "", "tasks/broken/task.toml": "[", "tasks/lost/instruction.md": "Do it.",
		"tasks/one/task.toml": "task.name = 'x/same'", "tasks/two/task.toml": "task.name = 'x/same'",
		"tasks/.git/task.toml": "", "tasks/docs/README.md": "", "tasks/README.md": "",
	})
	require.NoError(t, os.Symlink(testenv.Write(t, map[string]string{"task.toml": ""}), filepath.Join(dir, "tasks/linked")))
	require.NoError(t, os.Symlink("nowhere", filepath.Join(dir, "tasks/moved")))
	loads := func(b formats.Format, path string) (got []string) {
		for _, entry := range load(t, b, filepath.Join(dir, path), nil) {
			got = append(got, fmt.Sprint(entry.ID, " ", entry.Err == nil))
		}
		return got
	}
	assert.Equal(t, []string{
		"a b é true", "broken false", "linked true", "lost false", "moved false", "x/same true", "two false",
	}, loads(Format, "."))
	assert.Equal(t, []string{"two true"}, loads(byFolder, "tasks/two/task.toml"))

	_, err := Format.Load(t.Context(), formats.Request{Path: filepath.Join(dir, "tasks/docs")})
	require.ErrorContains(t, err, "docs holds no tasks")
	_, err = Format.Load(t.Context(), formats.Request{})
	require.ErrorContains(t, err, "--path")
}

func TestTasksInSubfolders(t *testing.T) {
	dir := testenv.Write(t, map[string]string{
		"tasks/top/task.toml": "", "tasks/top/tests/fixture/task.toml": "", "tasks/web/deep/er/task.toml": "",
		"tasks/web/same/task.toml": "", "tasks/db/same/task.toml": "", "tasks/db/picked/task.toml": "",
		"tasks/db/lost/instruction.md": "", "tasks/db/lost/tests/test.sh": "", "tasks/docs/how/task.md": "",
		"tasks/results/r/run.json": "", "tasks/results/r/attempts/a/1/artifacts/task.toml": "",
		"templates/blank/task.toml": "",
	})
	for link, target := range map[string]string{
		"picked": "db/picked", "web/loop": "..", "web/up": "../..", "web/moved": "nowhere", "docs/stale": "nowhere",
		"more": testenv.Write(t, map[string]string{"far/task.toml": ""}),
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, "tasks", link)))
	}
	var got []string
	for _, entry := range load(t, Format, dir, nil) {
		got = append(got, fmt.Sprint(entry.ID, " ", entry.Err == nil))
		assert.Contains(t, strings.Join(entry.Warnings, ""), "not the 1 outside it, such as "+dir+"/templates/blank")
	}
	assert.Equal(t, []string{
		"lost false", "db/same true", "far true", "picked true", "top true", "er true", "moved false", "web/same true",
	}, got)
}

func TestLinkedTasksHoldNoDescriptors(t *testing.T) {
	const count = 100
	folder, dir := testenv.Write(t, map[string]string{"task.toml": ""}), t.TempDir()
	for i := range count {
		require.NoError(t, os.Symlink(folder, filepath.Join(dir, fmt.Sprint(i))))
	}
	open := func() int {
		descriptors, err := filepath.Glob("/dev/fd/*")
		require.NoError(t, err)
		return len(descriptors)
	}
	before := open()
	entries := load(t, Format, dir, nil)
	assert.Less(t, open()-before, count/2)
	assert.Len(t, entries, count)
}

func TestLinksCannotLeadToTheUsersFiles(t *testing.T) {
	dir := testenv.Write(t, map[string]string{"notes.txt": "private", "task/task.toml": "", "task/tests/test.sh": "true"})
	require.NoError(t, os.Symlink("../notes.txt", filepath.Join(dir, "task/instruction.md")))
	_, err := ready(t, load(t, Format, filepath.Join(dir, "task"), nil)[0])
	assert.ErrorContains(t, err, "instruction.md: path escapes")
}

func TestReadyNamesWhatRunningLacks(t *testing.T) {
	for _, tt := range []struct{ instruction, test, want string }{
		{"", "true", "instruction.md: no such file"},
		{"# canary 1\n", "true", "instruction.md holds no instruction"},
		{"Do it.", "", "tests/test.sh: no such file"},
		{"Do it.", "#!/bin/sh\necho 1 >/logs/verifier/reward.txt", "tests/test.sh:2: on host_process /logs is the host's own"},
	} {
		files := map[string]string{"task.toml": "\n", "instruction.md": tt.instruction, "tests/test.sh": tt.test}
		maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
		_, err := ready(t, loadOne(t, files))
		assert.ErrorContains(t, err, tt.want)
	}
}

func TestAFaultIsReportedOnce(t *testing.T) {
	err := loadOne(t, map[string]string{"task.toml": "[environment]\nallowed_hosts = ['a.io']"}).Err
	require.Error(t, err)
	assert.Equal(t, 1, strings.Count(err.Error(), "needs network_mode"))
}

func TestBrief(t *testing.T) {
	brief, err := ready(t, loadOne(t, map[string]string{
		"task.toml":      "solution.env.A = 'b'",
		"instruction.md": "\uFEFF<!-- CANARY 1 -->\r\n# a canary\r\n\r\n# Birds\r\n# Feed the canary\r\n",
		"tests/test.sh":  "true", "solution/solve.sh": "\uFEFF#!/bin/sh", "solution/.harborignore": "*.log\n!keep.log\n",
		"solution/a.log": "", "solution/lib/keep.log": "", "solution/lib/.harborignore": "/x", "solution/lib/x": "",
	}))
	require.NoError(t, err)
	assert.Equal(t, []string{"# Birds\n# Feed the canary"}, brief.Prompts)
	assert.Equal(t, map[string]string{"A": "b"}, brief.Solution.Env)

	var archive bytes.Buffer
	require.NoError(t, brief.Solution.Archive(&archive))
	files, r := map[string]string{}, tar.NewReader(&archive)
	for header, err := r.Next(); err == nil; header, err = r.Next() {
		if content, _ := io.ReadAll(r); header.Typeflag == tar.TypeReg && !strings.HasSuffix(header.Name, "ignore") {
			files[header.Name] = string(content)
		}
	}
	assert.Equal(t, map[string]string{"solution/solve.sh": "#!/bin/sh", "solution/lib/keep.log": ""}, files)
}

func TestDigestFollowsTheTasksContent(t *testing.T) {
	digest := func(file, content string) string {
		sum, err := loadOne(t, map[string]string{"task.toml": "", "tests/test.sh": "a", file: content}).Task.Digest()
		require.NoError(t, err)
		return sum
	}
	assert.Equal(t, digest("README.md", "a"), digest("results/run.json", "b"))
	assert.NotEqual(t, digest("tests/data/a", "1"), digest("tests/data/a", "2"))
	assert.NotEqual(t, digest("environment/a", "1"), digest("environment/b", "1"))
}

func TestRewardRangeHasTwoEnds(t *testing.T) {
	for _, ends := range [][]any{{1}, {1, 0}, {0, 1, 2}} {
		_, err := Format.Load(t.Context(), formats.Request{Path: t.TempDir(), Params: plan.Params{"reward_range": ends}})
		require.ErrorContains(t, err, "reward_range: want the least and the greatest score")
	}
}

func TestLFSPointersAreRefusedWhereTheyWouldBeRead(t *testing.T) {
	const lfs = "*.bin filter=lfs diff=lfs merge=lfs -text\n"
	brief := func(attributes, pointer, settings string) (task.Brief, error) {
		files := map[string]string{
			".gitattributes": attributes, "tasks/a/task.toml": settings, "tasks/a/instruction.md": "Do it.",
			"tasks/a/tests/test.sh": "true", "tasks/a/solution/solve.sh": "true",
			"tasks/a/" + pointer: "version https://git-lfs.github.com/spec/v1" + "\noid sha256:00\nsize 5000\n",
		}
		if settings != "" {
			files["tasks/a/environment/Dockerfile"] = "FROM scratch"
		}
		return tasktest.Brief(t, loadOne(t, files).Task, plan.Plan{Provider: "docker"})
	}
	for _, pointer := range []string{"tests/data/a.bin", "environment/a.bin"} {
		_, err := brief(lfs, pointer, "")
		require.ErrorContains(t, err, pointer+" is a Git LFS pointer, not the file: install git-lfs")
	}
	got, err := brief(lfs, "solution/a.bin", "")
	require.NoError(t, err)
	require.ErrorContains(t, got.Solution.Err, "is a Git LFS pointer")
	_, err = brief(lfs, "environment/a.bin", "environment.docker_image = 'built'")
	require.NoError(t, err, "the image has the file")
	_, err = brief("* text=auto\n", "tests/a.bin", "")
	require.NoError(t, err, "with no LFS above the task, a pointer is its data")
}

func TestSkillsBenchLayouts(t *testing.T) {
	dir := testenv.Write(t, map[string]string{
		"new/task.md":          "---\nsandbox:\n  cpus: 2\n  memroy_mb: 1\n---\n\n## prompt\n\nDo it.\n\n## Hints\n",
		"new/verifier/test.sh": "true", "old/task.toml": "verifier.timeout_sec = 50",
	})
	entries := load(t, SkillsBench, dir, nil)
	assert.Equal(t, plan.Task{
		ID: "new", Metadata: plan.Params{"data_version": "1.1"}, Timeouts: plan.Timeouts{Agent: 900, Verifier: 900},
		Environment: plan.TaskEnvironment{Resources: plan.Resources{CPU: 2}},
	}, *entries[0].Facts)
	assert.Contains(t, strings.Join(entries[0].Warnings, ""), "task.md:4: ignoring the unknown key sandbox.memroy_mb")
	brief, err := ready(t, entries[0])
	require.NoError(t, err)
	assert.Equal(t, []string{"Do it.\n\n## Hints"}, brief.Prompts)
	assert.Equal(t, plan.Task{
		ID: "old", Metadata: plan.Params{"data_version": "1.0"}, Timeouts: plan.Timeouts{Agent: 50, Verifier: 50},
	}, *entries[1].Facts)

	for given, want := range map[any]string{int64(1): "1.0", 1.1: "1.1", "1.1-oracle": "1.1-oracle"} {
		entry := load(t, SkillsBench, "", plan.Params{"data_version": given, "dataset_source_dir": dir})[1]
		assert.Equal(t, want, entry.Facts.Metadata["data_version"])
	}
	_, err = SkillsBench.Load(t.Context(), formats.Request{Path: dir, Params: plan.Params{"data_version": "2"}})
	assert.ErrorContains(t, err, "data_version: want 1.0 or 1.1")
}

func TestRealTasksDeclareWhatIsExpected(t *testing.T) {
	for _, tt := range []struct {
		formats.Format
		tasks, table string
	}{
		{byFolder, "terminal_bench_2", "terminal_bench_2/expected_plans.tsv"},
		{SkillsBench, "skillsbench/v1.0", "skillsbench/expected_plans.tsv"},
		{SkillsBench, "skillsbench/v1.1", "skillsbench/expected_plans_v1.1.tsv"},
	} {
		got := map[string]string{}
		for _, entry := range load(t, tt.Format, testenv.Data(t, tt.tasks), nil) {
			require.NoError(t, entry.Err)
			require.NoError(t, entry.Task.Supports(tasktest.Setting(t, plan.Plan{Provider: "docker"})))
			r, limits := entry.Facts.Environment.Resources, entry.Facts.Timeouts
			got[entry.ID] = fmt.Sprint(r.CPU, r.MemoryMB, r.StorageMB, limits.Agent, limits.Verifier)
		}
		table, err := os.ReadFile(testenv.Data(t, tt.table))
		require.NoError(t, err)
		reader := csv.NewReader(bytes.NewReader(table))
		reader.Comma = '\t'
		rows, err := reader.ReadAll()
		require.NoError(t, err)
		want := map[string]string{}
		for _, row := range rows[1:] {
			want[row[0]] = strings.Join([]string{row[6], row[7], row[8], row[10], row[11]}, " ")
		}
		assert.Equal(t, want, got)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(everything, false)
	f.Add("---\nimage: a\nartifacts: [/a]\nverifier: {collect: [{command: a}], sandbox: {cpus: 1}}\n---\nDo it.", true)
	f.Fuzz(func(t *testing.T, text string, markdown bool) {
		file := map[bool]string{false: tomlFile, true: markdownFile}[markdown]
		entry := family{}.loadTask(taskfile.Folder{FS: fstest.MapFS{file: {Data: []byte(text)}}, Path: "task"}, "")
		if entry.Err != nil {
			require.ErrorContains(t, entry.Err, file)
			return
		}
		_, err := plan.NewDraft(plan.Request{}, *entry.Facts)
		require.NoError(t, err, "a task that loads has a plan")
	})
}
