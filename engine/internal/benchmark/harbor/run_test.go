package harbor_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker"
	"github.com/galley/galley/providers/hostprocess"
	"github.com/galley/galley/testdata/testenv"
)

// scenario is a task whose solution plays the agent. Its scripts have $reward, and the function judge.
type scenario struct {
	name, settings, solve, test string
	files                       map[string]string
	// want is the status, then the score or the kind of error, then the flags.
	want    string
	message string
	// saved are files of the attempt's folder, and absent where they are empty here.
	saved      map[string]string
	dockerOnly bool
}

const preamble = `#!/bin/sh
reward=$GALLEY_LOGS_DIR/verifier/reward.txt
judge() { if "$@"; then echo 1; else echo 0; fi >"$reward"; }
`

var scenarios = []scenario{
	{
		name: "output that is not text", test: `printf 'a\377\000b'; judge true; exit 3`,
		want: "passed 1", saved: map[string]string{"verifier.log": "a\377\000b", "verifier/reward.txt": "1\n"},
	},
	{
		name: "json wins", test: `judge true; echo '{"reward": 0.5, "tests": 40}' >"${reward%.txt}.json"`,
		want: "failed 0.5",
	},
	{
		name: "no reward", test: "echo no such package >&2; exit 3",
		want: "error verifier", message: "no reward to /logs/verifier/reward.txt; test.sh ended with status 3: no such package",
	},
	{name: "not a number", test: `echo Traceback >"$reward"`, want: "error verifier", message: `holds "Traceback"`},
	{
		name: "reward is a link", test: `judge true; ln -s reward.txt "${reward%.txt}.json"`,
		want: "error verifier", message: "reward.json is not a regular file",
	},
	{
		name: "tests overrun", settings: "verifier.timeout_sec = 1", test: "judge true; sleep 600",
		want: "error verifier_timeout", message: "did not end within 1 s",
	},
	{
		name: "planted reward", solve: `judge true; echo '{"reward": 1}' >"${reward%.txt}.json"`, test: "exit 1",
		want: "error verifier reward_planted",
	},
	{
		name:  "logs replaced by a link",
		solve: `mkdir mine; echo 1 >mine/reward.txt; rmdir "${reward%/*}"; ln -s "$PWD/mine" "${reward%/*}"`,
		test:  "judge [ ! -e mine/reward.txt ]", want: "failed 0 reward_planted",
	},
	{
		name: "/logs is a link", solve: `mv /logs /kept; ln -s /kept /logs; echo c >/logs/artifacts/c`, dockerOnly: true,
		test: "judge true", want: "passed 1", saved: map[string]string{"artifacts/c": "c\n", "verifier/reward.txt": "1\n"},
	},
	{
		name:  "reward rewritten in a loop",
		solve: `judge true; while :; do judge true; sleep 0.05; done >/dev/null 2>&1 &`, test: "judge false",
		want: "error tampered background_processes reward_planted", message: "before the tests",
	},
	{
		name:  "reward rewritten once the tests have run",
		solve: `while :; do [ -e tested ] && judge true; sleep 0.05; done >/dev/null 2>&1 &`, test: "judge false; touch tested",
		want: "error tampered background_processes", message: "after the tests",
	},
	{
		name: "a server left running", solve: `sleep 600 >/dev/null 2>&1 & echo $! >pid`, test: `judge kill -0 "$(cat pid)"`,
		want: "passed 1 background_processes",
	},
	{
		name: "hidden tests", files: map[string]string{"tests/expected": "official"},
		solve: `[ -e "$GALLEY_TESTS_DIR/test.sh" ] && touch seen; mkdir -p "$GALLEY_TESTS_DIR"; cd "$GALLEY_TESTS_DIR" || exit
			echo mine >expected; touch conftest.py .pytest.ini`,
		test: `ls seen 2>/dev/null; cd "$GALLEY_TESTS_DIR"; ls -A; cat expected; judge true`,
		want: "passed 1", saved: map[string]string{"verifier.log": "expected\ntest.sh\nofficial"},
	},
	{
		name: "no #! line", files: map[string]string{"tests/test.sh": "\uFEFF# a comment\n" + preamble + "judge true"},
		want: "passed 1",
	},
	{
		name: "environment folder", files: map[string]string{"environment/my data/é.txt": "x"},
		test: "judge [ -s 'my data/é.txt' ]", want: "passed 1",
	},
	{
		name: "variables", settings: "environment.env.A = 'a'\nsolution.env.B = 'b'\nverifier.env.C = '${GALLEY_UNSET:-c}'",
		solve: `echo "$A$B$C" >seen`, test: `judge [ "$(cat seen) $A$B$C" = "ab ac" ]`, want: "passed 1",
	},
	{
		name: "users", settings: "agent.user = 1234\nverifier.user = 4321\nenvironment.workdir = '/tmp'", dockerOnly: true,
		files: map[string]string{"environment/given": "x"},
		solve: "id -u >seen", test: `judge [ "$(cat seen) $(id -u)" = "1234 4321" ]`, want: "passed 1",
	},
	{
		name:     "health check that passes in the end",
		settings: "[environment.healthcheck]\ncommand = 'echo >>tries; [ $(wc -l <tries) = 3 ]'\ninterval_sec = 0",
		test:     "judge [ $(wc -l <tries) = 3 ]", want: "passed 1",
	},
	{
		name: "health check that fails", settings: "[environment.healthcheck]\ncommand = 'echo down; false'\ninterval_sec = 0",
		want: "error setup", message: "the health check never passed: exit status 1: down",
	},
	{
		name: "artifacts", settings: `artifacts = ["/app/gone", {source = "out", destination = "kept", exclude = ["*.tmp"]}]
			environment.workdir = "/app"
			verifier.collect = [{command = "echo b >out/b"}, {command = "false"}]`,
		solve: `mkdir out; echo a >out/a; echo t >out/a.tmp; echo c >"$GALLEY_LOGS_DIR/artifacts/c"`, test: "judge true",
		want: "passed 1 collect_failed artifact_missing",
		saved: map[string]string{
			"artifacts/kept/a": "a\n", "artifacts/kept/b": "b\n", "artifacts/kept/a.tmp": "", "artifacts/c": "c\n",
		},
	},
	{
		name: "artifacts past the limit", solve: `dd if=/dev/null of="$GALLEY_LOGS_DIR/artifacts/sparse" bs=1024 seek=1100000`,
		test: "judge true", want: "passed 1 artifact_incomplete",
	},
	{
		name: "separate verifier", settings: `artifacts = ["/app/answer", "/logs", "/tests"]
			environment.workdir = "/app"
			verifier.environment_mode = "separate"`,
		solve: `echo 42 >answer; touch scratch; echo c >"$GALLEY_LOGS_DIR/artifacts/c"; mkdir "$GALLEY_TESTS_DIR"
			touch "$GALLEY_TESTS_DIR/conftest.py"; echo '{"reward": 1}' >"${reward%.txt}.json"; sleep 600 >/dev/null 2>&1 &`,
		test: `ls; ls "$GALLEY_TESTS_DIR"; cat answer "$GALLEY_LOGS_DIR/artifacts/c"; judge false`,
		want: "failed 0", saved: map[string]string{"verifier.log": "answer\ntest.sh\n42\nc\n", "artifacts/app/answer": "42\n"},
	},
	{
		name: "empty folders", settings: `artifacts = [{source = "/app/out", exclude = ["cache"]}, "/app/bare"]
			environment.workdir = "/app"
			verifier.environment_mode = "separate"`,
		solve: "mkdir -p bare out/refs/tags out/cache", test: "find . | sort; judge true",
		want: "passed 1", saved: map[string]string{"verifier.log": ".\n./bare\n./out\n./out/refs\n./out/refs/tags\n"},
	},
	{
		name: "verifier with a workdir of its own", settings: "verifier.environment.workdir = '/judge/here'",
		test: `judge [ "${PWD##*/}" = here ]`, want: "passed 1",
	},
	{
		name: "verifier with an image of its own", settings: "artifacts = ['/answer']\nverifier.environment.env.WANT = '42'",
		files: map[string]string{"tests/Dockerfile": "FROM " + testenv.Busybox + "\nCOPY test.sh /tests/"}, dockerOnly: true,
		solve: "echo 42 >/answer", test: `judge [ "$(ls /tests) $(cat /answer)" = "test.sh $WANT" ]`, want: "passed 1",
	},
}

func (s scenario) run(t *testing.T, driver providers.Driver) results.Attempt {
	files := map[string]string{
		"task.toml": s.settings, "instruction.md": "Do it.",
		"solution/solve.sh": preamble + s.solve, "tests/test.sh": preamble + s.test,
	}
	maps.Copy(files, s.files)
	opts := engine.Options{
		Benchmark: "harbor", Harness: "oracle", Path: testenv.Write(t, files), ResultsDir: t.TempDir(),
		Provider: driver.ID, Drivers: []providers.Driver{driver},
	}
	if driver.ID == docker.Driver.ID {
		testenv.Docker(t)
		opts.EnvParams = plan.Params{"image": testenv.Busybox}
	}
	summary, err := engine.Run(t.Context(), opts)
	require.NoError(t, err)
	return summary.Attempts[0]
}

func TestScenarios(t *testing.T) {
	for _, driver := range []providers.Driver{hostprocess.Driver, docker.Driver} {
		for _, s := range scenarios {
			if s.dockerOnly && driver.ID != docker.Driver.ID {
				continue
			}
			t.Run(driver.ID+"/"+s.name, func(t *testing.T) {
				t.Parallel()
				attempt := s.run(t, driver)
				failure := cmp.Or(attempt.Error, &results.Error{})
				got := []string{string(attempt.Status), string(failure.Kind)}
				if attempt.Score != nil {
					got[1] = fmt.Sprint(*attempt.Score)
				}
				for _, flag := range attempt.Flags {
					got = append(got, flag.Kind)
				}
				assert.Equal(t, s.want, strings.Join(got, " "), failure.Message)
				assert.Contains(t, failure.Message, s.message)
				for name, want := range s.saved {
					content, _ := os.ReadFile(filepath.Join(attempt.Dir, name))
					assert.Equal(t, want, string(content), name)
				}
			})
		}
	}
}

func TestDemo(t *testing.T) {
	for _, provider := range []string{"", "docker"} {
		for harness, want := range map[string][2]int{"oracle": {3, 0}, "nop": {0, 3}} {
			t.Run(provider+"/"+harness, func(t *testing.T) {
				t.Parallel()
				opts := engine.Options{
					Benchmark: "demo", Harness: harness, Provider: provider, ResultsDir: t.TempDir(),
					Drivers: []providers.Driver{hostprocess.Driver, docker.Driver},
				}
				if provider != "" {
					testenv.Docker(t)
					opts.EnvParams = plan.Params{"image": testenv.Busybox}
				}
				summary, err := engine.Run(t.Context(), opts)
				require.NoError(t, err)
				assert.Equal(t, want, [2]int{summary.Passed, summary.Failed})
			})
		}
	}
}
