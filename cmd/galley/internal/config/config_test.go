package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/galley/galley/cmd/galley/internal/config"
	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/testdata/testenv"
)

func load(t *testing.T, text string) (*config.Config, error) {
	c, err := config.Load([]string{filepath.Join(testenv.Write(t, map[string]string{"c.yaml": text}), "c.yaml")})
	if err == nil {
		_, err = c.Check(engine.Exports{Benchmarks: engine.Benchmarks(), Harnesses: engine.Harnesses()})
	}
	return c, err
}

func TestAFileAsPeopleSaveItReadsAlike(t *testing.T) {
	const clean = "runtime:\n  recipe_dirs: [mes recettes é]\nenvironments:\n  docker:\n    resources: {cpu: 2}\n"
	want, err := load(t, clean)
	require.NoError(t, err)
	require.Equal(t, []string{"mes recettes é"}, want.Runtime.RecipeDirs)
	require.Equal(t, plan.Params{"resources": map[string]any{"cpu": int64(2)}}, want.Environments["docker"])

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "  \n\n"), utf16,
		"---\n" + clean + "harnesses:\n---\n",
		`{"runtime": {"recipe_dirs": ["mes recettes é"]}, "environments": {"docker": {"resources.cpu": 2.0}}}`,
	} {
		got, err := load(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestFaultsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nruntme: {}":                                        `c.yaml:2: unknown section "runtme" (did you mean "runtime"?)`,
		"runtime:\n  k: 1\n  recipe_dir: a":                   `c.yaml:3: unknown key "recipe_dir" (did you mean "recipe_dirs"?)`,
		"runtime:\n  k: many":                                 "c.yaml:2: k: want a whole number",
		"runtime: {agent_timeout_multiplier: 0}":              "c.yaml:1: agent_timeout_multiplier: want a number above 0",
		"runtime:\n  k: -1":                                   "c.yaml:2: k: want a number that is not negative",
		"runtime:\n  k: 1\n  k: 2":                            `c.yaml:3: mapping key "k" already defined at line 2`,
		"runtime:\n\tk: 1":                                    "c.yaml:2: the line starts with a tab",
		"runtime:\n\u00a0\u00a0k: 1":                          "c.yaml:2: the line starts with a tab, a no-break space",
		"benchmarks:\n  demo:\n    pth: a":                    `c.yaml:3: unknown key "pth" (did you mean "path"?)`,
		"benchmarks:\n  gdpval:\n    path: a\n    split: [a]": "c.yaml:4: split: want a string",
		"runtime: [1]":                                        "c.yaml:1: want a mapping",
		"runtime:\n  starts_per_second: {dokcer: 1}":          `c.yaml:2: unknown provider "dokcer"`,
		"benchmarks:\n  dmeo: {}":                             `c.yaml:2: unknown benchmark "dmeo"`,
		"harnesses:\n  nop:\n    steps: 1":                    `c.yaml:3: unknown key "steps"`,
		"runtime: {}\n---\nruntime: {}":                       "c.yaml:3: a second YAML document",
		"environments:\n  docker:\n    imgae:\n      a: 1":    `c.yaml:3: unknown key "imgae"`,
		"environments:\n  docker:\n    resources:\n      cpu: 1\n      memory_mb: lots": "c.yaml:5: resources.memory_mb: want",
		"# " + strings.Repeat("x", 1<<20):                                               "larger than the limit of 1 MiB",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestParamsAreJSONOrYAML(t *testing.T) {
	want := plan.Params{"url": "a/b 😀", "n": int64(9007199254740993)}
	for _, text := range []string{"{\t\"url\": \"a\\/b \\ud83d\\ude00\", \"n\": 9007199254740993}", "url: a/b 😀\nn: 9007199254740993"} {
		got, err := config.ParseParams("--flag", text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestTheDefaultFileIsReadOrNamed(t *testing.T) {
	in := func(names ...string) (*config.Config, error) {
		files := map[string]string{}
		for _, name := range names {
			files[name] = "runtime: {k: 010}"
		}
		t.Chdir(testenv.Write(t, files))
		return config.Load(nil)
	}
	for _, name := range []string{"galley.yaml", "galley.yml", "Galley.YAML"} {
		c, err := in(name, "galley.json")
		require.NoError(t, err)
		assert.Equal(t, 10, c.Runtime.K, name)
		assert.Empty(t, c.Warnings)
	}
	for _, name := range []string{"galley.yaml.txt", ".galley.yml", "galley.toml", "galley.config.json"} {
		c, err := in(name, "other.yaml")
		require.NoError(t, err)
		assert.Zero(t, c.Runtime.K)
		require.Len(t, c.Warnings, 1)
		assert.Contains(t, c.Warnings[0], name+" is not read")
	}
	_, err := in("galley.yaml", "galley.yml")
	require.ErrorContains(t, err, "galley.yaml and galley.yml: keep one")
}

func TestParamsAreHeldToTheRulesOfFiles(t *testing.T) {
	got, err := config.ParseParams("--flag", "n: 0600")
	require.NoError(t, err)
	assert.Equal(t, plan.Params{"n": int64(600)}, got)
	for text, want := range map[string]string{
		`{"a": 1, "a": 2}`: "already defined",
		"a: 1\n---\nb: 2":  "a second YAML document",
		"a: &a " + strings.Repeat("x", 50_000) + "\nb: [" + strings.Repeat("*a,", 400) + "]": "--flag:2: with its aliases written out",
	} {
		_, err := config.ParseParams("--flag", text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPairThatYAMLTakesForOneWordIsShownItsForm(t *testing.T) {
	for _, text := range []string{"stage=plainword", "stage:plainword", "stage = plainword"} {
		_, err := config.ParseParams("--recipe-params", text)
		require.ErrorContains(t, err, "as in 'stage: VALUE'")
		assert.NotContains(t, err.Error(), "plainword")
	}
}
