package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/testenv"
)

const header = "package p\nimport \"testing\"\n"

var module = map[string]string{
	"go.mod":     "module m\ngo 1.26\n",
	"empty/p.go": "package p\n",
	"good/p_test.go": header + `func TestPasses(t *testing.T) { t.Log("quiet") }
		func TestGit(t *testing.T) { t.Skip("needs git: put git on the PATH") }
		func TestOdd(t *testing.T) { t.Skip("it is for Plan 9") }
		func TestData(t *testing.T) {
			for _, what := range []string{"rows", "logs"} {
				t.Run(what, func(t *testing.T) { t.Parallel(); t.Skip("needs " + what + ": set DATA") })
			}
		}`,
	"bad/p_test.go": header + `func TestPasses(t *testing.T) { t.Log("quiet") }
		func TestFails(t *testing.T) { t.Error("wrong") }`,
	"exits/p_test.go":  header + "import \"os\"\n" + `func TestExits(t *testing.T) { println("last words"); os.Exit(3) }`,
	"broken/p_test.go": header + "var _ testing.T = 1\n",
}

const none = "\nNo test was skipped.\n"

const skipped = `
Skipped tests, by what they need (docs/architecture.md#testing says more):
    2  rows: set DATA
    1  git: put git on the PATH
    1  nothing, as they do not apply here: TESTFLAGS=-v says why
`

func TestItIsGoTestWithAListOfSkips(t *testing.T) {
	dir := testenv.Write(t, module)
	goTest := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"test"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
		return cmd
	}
	ours := func(args ...string) (stdout, stderr string, status int) {
		var out, errOut strings.Builder
		cmd := goTest(append([]string{"-json"}, args...)...)
		err := run(cmd, &out, &errOut)
		require.Equal(t, cmd.ProcessState.Success(), err == nil, "%v", err)
		return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
	}
	times := regexp.MustCompile(`\d+\.\d+s`)

	for args, list := range map[string]string{
		"./good": skipped, "-v -run=Passes ./bad": none, "./empty": none, "./bad": none, "./exits": none, "./broken": none,
	} {
		args := append([]string{"-count=1"}, strings.Fields(args)...)
		plain := goTest(args...)
		want, _ := plain.CombinedOutput()
		got, _, status := ours(args...)
		assert.Equal(t, times.ReplaceAllString(string(want), "")+list, times.ReplaceAllString(got, ""), args)
		assert.Equal(t, plain.ProcessState.ExitCode(), status, args)
	}

	ours("./good")
	got, _, _ := ours("./good")
	assert.Equal(t, "ok  \tm/good\t(cached)\n"+skipped, got)

	got, list, _ := ours("-json", "./good")
	assert.Equal(t, skipped, list)
	for line := range strings.Lines(got) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}
