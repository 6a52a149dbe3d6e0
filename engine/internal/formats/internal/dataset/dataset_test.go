package dataset

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/formats/internal/hub/hubtest"
	"github.com/galley/galley/engine/internal/rows"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) {
	os.Setenv("HF_ENDPOINT", "none") // unless a test serves one
	os.Exit(testenv.Main(m))
}

var files = map[string]string{
	"data/test-0.jsonl": `{"id": "t0", "notes": "x"}`, "data/test-1.jsonl": `{"id": "t1"}`, "data/dev.csv": "id\nd",
	"hard/test.jsonl": `{"id": "h"}`, "2024/dev/rows.json": `[{"id": "y"}]`,
	"data/a b.txt": "beside", "a b.txt": "top", "media/c.txt": "from the top", "2024/dev/a b.txt": "of the year",
}

func commit(t *testing.T, dir string) string {
	testenv.Programs(t, "git")
	cmd := exec.CommandContext(t.Context(), "sh", "-ec",
		"git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git rev-parse HEAD")
	cmd.Dir = dir
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

type opener func(Params) (*Dataset, error)

// everywhere runs a test on the same files in each kind of place.
func everywhere(t *testing.T, test func(t *testing.T, open opener, revision string)) {
	dir := testenv.Write(t, files)
	head := commit(t, dir)
	hubtest.Serve(t, hubtest.Handler("acme/set", "main", files))
	for name, c := range map[string]struct {
		req                 formats.Request
		url, repo, revision string
	}{
		"the user's":  {req: formats.Request{Path: dir}, repo: "acme/other"},
		"a package's": {req: formats.Request{Path: dir, PackagesPath: true}},
		"git":         {url: dir, revision: head},
		"hub":         {repo: "acme/set", revision: hubtest.Commit},
	} {
		t.Run(name, func(t *testing.T) {
			c.req.CacheDir = t.TempDir()
			test(t, func(p Params) (*Dataset, error) {
				p.URL, p.RepoID = c.url, c.repo
				return Open(t.Context(), c.req, p)
			}, c.revision)
		})
	}
}

func read(t *testing.T, d *Dataset) (all []plan.Params) {
	require.NoError(t, d.Read(func(row rows.Row) error {
		all = append(all, row.Fields)
		return row.Err
	}))
	return all
}

func content(t *testing.T, d *Dataset, name string) (string, error) {
	file, err := d.File(t.Context(), name)
	if err != nil {
		return "", err
	}
	data, err := fs.ReadFile(file.FS, file.Source)
	return string(data), err
}

func TestParametersChooseTheSameRowsEverywhere(t *testing.T) {
	everywhere(t, func(t *testing.T, open opener, revision string) {
		for _, c := range []struct {
			Params
			want []plan.Params
		}{
			{Params{}, []plan.Params{{"id": "t0", "notes": "x"}, {"id": "t1"}}},
			{Params{Config: "default", Columns: []string{"id", "absent"}}, []plan.Params{{"id": "t0"}, {"id": "t1"}}},
			{Params{Split: "dev"}, []plan.Params{{"id": "d"}}},
			{Params{Config: "hard"}, []plan.Params{{"id": "h"}}},
			{Params{Split: "dev", File: "./2024/{split}/rows.json"}, []plan.Params{{"id": "y"}}},
		} {
			d, err := open(c.Params)
			require.NoError(t, err, c.Params)
			assert.Equal(t, c.want, read(t, d))
			assert.Equal(t, revision, d.Revision)
		}
	})
}

func TestOtherRowsNeverStandInForThoseAskedFor(t *testing.T) {
	everywhere(t, func(t *testing.T, open opener, _ string) {
		for want, p := range map[string]Params{
			`no folder for the config "hadr"`:                                             {Config: "hadr"},
			`no folder for the config "\.\."`:                                             {Config: ".."},
			`(config "hard" with the split|hard has no file of rows for the split) "dev"`: {Config: "hard", Split: "dev"},
			`no file of rows for the split "train"|several files of rows`:                 {Split: "train"},
			"since the parameter file names them":                                         {Config: "hard", File: "data/dev.csv"},
			"2024/test/rows.json":                                                         {File: "2024/{split}/rows.json"},
			"is not a path inside the data set":                                           {File: "{split}/rows.json", Split: ".."},
		} {
			_, err := open(p)
			if assert.Error(t, err, want) {
				assert.Regexp(t, want, err.Error())
			}
		}
	})
}

func TestAFileIsBesideTheRowsOrElseFromTheTop(t *testing.T) {
	everywhere(t, func(t *testing.T, open opener, _ string) {
		for file, beside := range map[string]string{"": "beside", "2024/dev/rows.json": "of the year", "hard/test.jsonl": "top"} {
			d, err := open(Params{File: file})
			require.NoError(t, err)
			for name, want := range map[string]string{"a b.txt": beside, "./media/c.txt": "from the top"} {
				got, err := content(t, d, name)
				require.NoError(t, err)
				assert.Equal(t, want, got)
			}
			for _, name := range []string{"gone.txt", "media"} {
				_, err = d.File(t.Context(), name)
				require.ErrorContains(t, err, name)
			}
		}
	})
}

func TestAPathMayNameTheRowsThemselves(t *testing.T) {
	dir := testenv.Write(t, files)
	for path, p := range map[string]Params{
		"hard/test.jsonl": {File: "2024/dev/rows.json"}, "hard/": {Config: "hard"}, "hard": {File: "./hard/{split}.jsonl"},
	} {
		d, err := Open(t.Context(), formats.Request{Path: dir + "/" + path}, p)
		require.NoError(t, err)
		assert.Equal(t, []plan.Params{{"id": "h"}}, read(t, d))
		_, err = d.File(t.Context(), "media/c.txt")
		require.Error(t, err, "nothing above the path is the data set's")
	}
}

func TestAFoldersOnlyFileServesIfNoSplitIsAskedFor(t *testing.T) {
	req := formats.Request{Path: testenv.Write(t, map[string]string{"train-0.jsonl": "{}"})}
	_, err := Open(t.Context(), req, Params{})
	require.NoError(t, err)
	_, err = Open(t.Context(), req, Params{Split: "test"})
	require.ErrorContains(t, err, `has no file of rows for the split "test", but only train-0.jsonl`)
}

func TestAConfigComesBeforeABetterFormat(t *testing.T) {
	hubtest.Serve(t, hubtest.Handler("acme/set", "main", map[string]string{"test.parquet": "", "hard/test.csv": "id\nh"}))
	d, err := Open(t.Context(), formats.Request{CacheDir: t.TempDir()}, Params{RepoID: "acme/set", Config: "hard"})
	require.NoError(t, err)
	assert.Equal(t, []plan.Params{{"id": "h"}}, read(t, d))
}

func TestOnlyTheUsersOwnLinksLeadOut(t *testing.T) {
	outside := testenv.Write(t, map[string]string{"blob": `{"id": "private"}`})
	dir := testenv.Write(t, map[string]string{"test.jsonl": `{"id": "t"}`, "real.txt": "real"})
	for link, target := range map[string]string{"dev.jsonl": outside + "/blob", "out.txt": outside + "/blob", "in.txt": "real.txt"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	commit(t, dir)
	for _, req := range []formats.Request{{Path: dir}, {Path: dir, PackagesPath: true}, {CacheDir: t.TempDir()}} {
		p, own := Params{}, req.Path != "" && !req.PackagesPath
		p.URL = dir
		d, err := Open(t.Context(), req, p)
		require.NoError(t, err)
		got, err := content(t, d, "in.txt")
		require.NoError(t, err)
		assert.Equal(t, "real", got)
		_, err = content(t, d, "out.txt")
		assert.Equal(t, own, err == nil, err)

		p.Split = "dev"
		_, err = Open(t.Context(), req, p)
		assert.Equal(t, own, err == nil, err)
	}
}

func TestADigestFollowsTheNamedFilesAlone(t *testing.T) {
	dir := testenv.Write(t, files)
	digest := func(req formats.Request, names ...string) []string {
		d, err := Open(t.Context(), req, Params{RepoID: "acme/set"})
		require.NoError(t, err)
		digests, err := d.Digest(names)
		require.NoError(t, err)
		return digests
	}
	local := formats.Request{Path: dir}
	before := digest(local, "a b.txt")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a b.txt"), nil, 0o644))
	assert.Equal(t, before, digest(local, "a b.txt"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data/a b.txt"), nil, 0o644))
	assert.NotEqual(t, before, digest(local, "a b.txt"))

	server := hubtest.Serve(t, hubtest.Handler("acme/set", "main", files))
	remote := formats.Request{CacheDir: t.TempDir()}
	assert.Empty(t, digest(remote))
	server.Close()
	assert.Equal(t, []string{hubtest.Commit}, digest(remote, "a b.txt"), "it needs no download")
}

func TestThereIsOneSource(t *testing.T) {
	p := Params{}
	_, err := Open(t.Context(), formats.Request{Benchmark: "quiz"}, p)
	require.EqualError(t, err, "quiz does not say where its rows are: give their file with --path")
	p.RepoID, p.URL = "acme/set", t.TempDir()
	_, err = Open(t.Context(), formats.Request{}, p)
	require.ErrorContains(t, err, "keep one")
}
