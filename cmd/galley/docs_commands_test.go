package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fileComment = regexp.MustCompile(`(?m)^# (\S+\.(?:star|yaml|py))\n`)
	prompt      = regexp.MustCompile(`(?m)^\$ `)
	indented    = regexp.MustCompile(`(?m)^    .*\n`)
	// galleyLine matches a line that calls galley, perhaps after a pipe or some variables, and the lines that continue it.
	galleyLine = regexp.MustCompile(`(?m)^(?:\$ |    )?((?:\w.* \| |(?:\w+=\S+ )+)?(?:bin/)?galley (?:.*\\\n)*.*)`)
	mention    = regexp.MustCompile("`galley ([^`]+)`")
)

// TestDocsCommands follows every page as a reader would, in a folder of its own:
//
//   - A block that has a fileName is saved there.
//   - On a page that saves files, each command of a console block is run, and must print just what is shown under it.
//   - Any other call of galley in a block is parsed. It is run too, and must succeed, if reader.prepare can supply what it needs.
//   - A call in a sentence, or one that only shows a command's form, must name a real command and real flags.
func TestDocsCommands(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			text, r := readPage(t, page), reader{t, t.TempDir()}
			for _, block := range fenced.FindAllStringSubmatch(text, -1) {
				if name := fileName(text, block[1], block[2]); name != "" {
					r.save(name, block[2])
				}
				if block[1] == "console" && fileComment.MatchString(text) {
					r.replay(block[2])
				} else {
					r.try(block[2])
				}
			}
			prose := fenced.ReplaceAllString(text, "")
			r.try(strings.Join(indented.FindAllString(prose, -1), ""))
			for _, call := range mention.FindAllStringSubmatch(prose, -1) {
				assertNamesExist(t, call[1])
			}
			if filepath.Base(page) == "recipes.md" {
				requireTheExample(t, filepath.Join(r.dir, "company"))
			}
		})
	}
}

// fileName returns the path in the comment on a block's first line. Rows have no comments, so the page says "save them as".
func fileName(page, language, block string) string {
	name := fileComment.FindStringSubmatch(strings.SplitAfter(block, "\n")[0])
	if language == "jsonl" || language == "csv" {
		name = regexp.MustCompile("as\\s`(\\S+\\." + language + ")`").FindStringSubmatch(page)
	}
	if name == nil {
		return ""
	}
	return name[1]
}

func (r reader) save(name, text string) {
	file := filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(r.t, os.WriteFile(file, []byte(text), 0o644))
}

// replay runs a console block, and compares the output.
func (r reader) replay(block string) {
	for _, session := range prompt.Split(block, -1)[1:] {
		line, want, _ := strings.Cut(session, "\n")
		got, err := r.shell(line)
		require.Equal(r.t, want, got, "$ %s", line)
		require.Equal(r.t, strings.Contains(want, "FAIL") || strings.Contains(want, "galley: "), err != nil, "the exit status of %s", line)
	}
}

// try parses each call of galley in a block, and runs those that it can.
func (r reader) try(block string) {
	for _, found := range galleyLine.FindAllStringSubmatch(block, -1) {
		line := strings.Replace(found[1], "bin/galley", "galley", 1)
		if strings.Contains(line, " [") && !strings.Contains(line, "'") {
			assertNamesExist(r.t, strings.TrimPrefix(line, "galley "))
			continue
		}
		calls := galleyCalls(r.t, line)
		assert.NotEmpty(r.t, calls, line)
		for _, args := range calls {
			if cmd := parseCall(r.t, args); len(calls) == 1 && r.prepare(cmd, args) {
				r.mustRun(line)
			}
		}
	}
}

// assertNamesExist checks the command and the flags of a call whose arguments may be missing.
func assertNamesExist(t *testing.T, call string) {
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	call, _, _ = strings.Cut(call, "|")
	cmd, rest, err := root.Find(strings.Fields(call))
	require.NoError(t, err, "galley %s", call)
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	for i, word := range rest {
		word, _, _ = strings.Cut(strings.Trim(word, "[]"), "=")
		switch {
		case strings.HasPrefix(word, "--"):
			assert.NotNil(t, cmd.Flag(word[2:]), "galley %s: no flag %s", call, word)
		case strings.HasPrefix(word, "-") && len(word) == 2:
			assert.NotNil(t, cmd.Flags().ShorthandLookup(word[1:]), "galley %s: no flag %s", call, word)
		case i == 0 && word != strings.ToUpper(word):
			assert.False(t, cmd.HasSubCommands(), "galley %s: no command %s", call, word)
		}
	}
}

// requireTheExample checks that the guide ends with the package that it says it builds.
func requireTheExample(t *testing.T, dir string) {
	for _, name := range []string{"__init__.star", "certificate.star", "common/mirror.star", "mirror.star", "package.yaml", "policy.star"} {
		_, written, _ := strings.Cut(readPage(t, filepath.Join(dir, name)), "\n")
		require.Equal(t, readPage(t, "../../testdata/company_recipes/"+name), written, name)
	}
}
