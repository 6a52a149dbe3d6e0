package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/cmd/galley/internal/config"
	"github.com/galley/galley/testdata/testenv"
)

const repository = "git+https://git.example.com/r@v1#p"

// project makes a folder with a config, and goes two folders down.
func project(t *testing.T) string {
	root, err := filepath.EvalSymlinks(testenv.Write(t, map[string]string{
		"galley.yaml": "runtime: {recipe_dirs: [r, /abs, '" + repository + "'], cache_dir: c, allow_mounts: m, allow_env: E}\n" +
			"benchmarks: {demo: {path: d}}\nharnesses: {predictions: {path: p.jsonl}}\n",
		"a/b/other.yaml": "runtime: {recipe_dirs: [mine, '" + repository + "'], allow_mounts: [n], k: 2}",
	}))
	require.NoError(t, err)
	t.Chdir(filepath.Join(root, "a/b"))
	return root
}

func TestAConfigAboveHasItsPathsFromItsOwnFolder(t *testing.T) {
	root := project(t)
	c, err := config.Load(nil)
	require.NoError(t, err)
	o := c.Options("demo", "predictions", "")
	assert.Equal(t, []string{"../../r", "/abs", repository}, o.RecipeDirs)
	assert.Equal(t, map[string]string{repository: "../.."}, o.RecipeLocks)
	assert.Equal(t, []any{"../../c", "../../m", "E", "../../d", "../../p.jsonl"},
		[]any{o.CacheDir, o.AllowMounts[0], o.AllowEnv[0], o.BenchmarkParams["path"], o.HarnessParams["path"]})

	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(filepath.Join(root, "a/b"), link))
	t.Chdir(link)
	c, err = config.Load(nil)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(root, "r"), c.Runtime.RecipeDirs[0])
}

func TestAStrangersConfigAboveIsNotRead(t *testing.T) {
	for want, change := range map[string]func(root string) error{
		"shared by all users": func(root string) error { return os.Chmod(root, 0o777|os.ModeSticky) },
		"another user":        func(root string) error { return os.Chown(filepath.Join(root, "galley.yaml"), 54321, -1) },
	} {
		t.Run(want, func(t *testing.T) {
			if err := change(project(t)); os.IsPermission(err) {
				testenv.Lack(t, "the right to give a file away", "run as root")
			}
			c, err := config.Load(nil)
			require.NoError(t, err)
			assert.Empty(t, c.Runtime.RecipeDirs)
			require.Len(t, c.Warnings, 1)
			assert.Contains(t, c.Warnings[0], want)
		})
	}
}

func TestThePolicysConfigComesFirstAndOnce(t *testing.T) {
	root := project(t)
	t.Setenv("GALLEY_CONFIG", "../../galley.yaml")
	c, err := config.Load([]string{"other.yaml"})
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(root, "r"), "/abs", repository}, c.PolicyDirs)
	assert.Equal(t, []string{"mine"}, c.Runtime.RecipeDirs)
	assert.False(t, c.OwnsPolicy)
	assert.Equal(t, []string{filepath.Join(root, "m"), "n"}, c.Runtime.AllowMounts)
	assert.Equal(t, root, c.RecipeLocks[repository], "a later config cannot pin it anew")

	for _, files := range [][]string{nil, {"../../galley.yaml"}} {
		c, err = config.Load(files)
		require.NoError(t, err)
		assert.Empty(t, c.Runtime.RecipeDirs)
		assert.Equal(t, filepath.Join(root, "c"), c.Runtime.CacheDir)
		assert.True(t, c.OwnsPolicy)
	}

	c, err = config.LoadOnly([]string{"other.yaml"})
	require.NoError(t, err)
	assert.Empty(t, c.PolicyDirs)
}

func TestAMisplacedSectionIsShownItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"environments:\n  docker:\n    defaults: {image: a}": "c.yaml:3: defaults is a section of its own",
		"runtime:\n  recipe_params: {a: 1}":                  "c.yaml:2: recipe_params is a section of its own",
		"defaults:\n  resources: {cpu: 1}":                   `c.yaml:2: unknown provider "resources"`,
		"defaults:\n  docker:\n    imgae: a":                 `c.yaml:3: unknown key "imgae"`,
		"recipe_params: [a]":                                 "c.yaml:1: want a mapping",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestPathsAsAShellTakesThem(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	c, err := load(t, "runtime: {results_dir: ~/out, recipe_dirs: [~/r, ~r]}\nbenchmarks: {harbor: {path: ~/tasks}}")
	require.NoError(t, err)
	assert.Equal(t, []any{"/home/me/out", []string{"/home/me/r", "~r"}, "/home/me/tasks"},
		[]any{c.Runtime.ResultsDir, c.Runtime.RecipeDirs, c.Benchmarks["harbor"]["path"]})
	for text, want := range map[string]string{
		"runtime:\n  cache_dir: /data/$USER":         "c.yaml:2: cache_dir: a path takes no variables",
		"runtime:\n  recipe_dirs: ['${HOME}/r']":     "c.yaml:2: recipe_dirs: a path takes no variables",
		"benchmarks:\n  harbor: {path: $HOME/tasks}": "c.yaml:2: path: a path takes no variables",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestARepositoryIsAPathOnlyIfItIsThere(t *testing.T) {
	const url = "https://git.example.com/r"
	root := testenv.Write(t, map[string]string{
		"galley.yaml": "runtime: {recipe_dirs: ['" + url + "']}\nbenchmarks: {harbor: {repo_url: tasks}, pinchbench: {repo_url: 'host:r.git'}}",
		"tasks/x":     "", "sub/x": "",
	})
	t.Chdir(filepath.Join(root, "sub"))
	c, err := config.Load(nil)
	require.NoError(t, err)
	assert.Equal(t, []string{url}, c.Runtime.RecipeDirs)
	assert.FileExists(t, filepath.Join(c.Benchmarks["harbor"]["repo_url"].(string), "x"))
	assert.Equal(t, "host:r.git", c.Benchmarks["pinchbench"]["repo_url"])
}
