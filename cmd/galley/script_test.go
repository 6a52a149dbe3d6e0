package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/galley/galley/testdata/testenv"
)

var update = flag.Bool("update", false, "rewrite the expected output in script files")

// TestMain puts the real command on the PATH, as galley.
func TestMain(m *testing.M) { testscript.Main(cleanEnvironment{m}, map[string]func(){"galley": main}) }

type cleanEnvironment struct{ *testing.M }

func (m cleanEnvironment) Run() int { return testenv.Main(m.M) }

// TestScripts runs testdata/script. Beyond testscript's own, scripts have:
//
//	needs WHAT...              skip unless each is there: docker, data (at $DATA), a GALLEY_TEST_ variable or a program
//	exits N PROGRAM ARG...     run a program that must exit with status N
//	fakecloud                  point the VOLCENGINE_* variables at an empty account on loopback
//	fakemodel FILE             serve the replies in a YAML file, at $MODEL_BASE_URL with the key $MODEL_API_KEY
//
// $REPO is the repository, and GALLEY_* variables pass through.
func TestScripts(t *testing.T) {
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(repo, "testdata", "script"),
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"needs": needs, "exits": exits, "fakecloud": fakeCloud, "fakemodel": fakeModel,
		},
		Setup: func(env *testscript.Env) error {
			for _, entry := range os.Environ() {
				if strings.HasPrefix(entry, "GALLEY_") || strings.HasPrefix(entry, "DOCKER_") {
					env.Vars = append(env.Vars, entry)
				}
			}
			env.Setenv("REPO", repo)
			env.Setenv("DATA", os.Getenv("GALLEY_TEST_DATA"))
			env.Setenv("GALLEY_CACHE_DIR", filepath.Join(env.WorkDir, ".cache"))
			env.Values["test"] = env.T()
			return nil
		},
	})
}

func needs(ts *testscript.TestScript, _ bool, what []string) {
	t := ts.Value("test").(testing.TB)
	for _, name := range what {
		switch {
		case name == "docker":
			testenv.Docker(t)
		case name == "data":
			testenv.Data(t)
		case strings.HasPrefix(name, "GALLEY_TEST_"):
			testenv.Need(t, name, "a program that .ci/run installs")
		default:
			testenv.Programs(t, name)
		}
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit status %d, want %s", code, args[0])
	}
	if strings.Contains(ts.ReadFile("stderr"), "goroutine ") {
		ts.Fatalf("printed a Go stack")
	}
}
