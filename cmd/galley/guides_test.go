package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/fakemodel"
	"github.com/galley/galley/testdata/testenv"
)

// blocksOf joins the code blocks of a guide.
func blocksOf(t *testing.T, guide string) (joined string) {
	t.Helper()
	for _, block := range fenced.FindAllStringSubmatch(readPage(t, "../../docs/"+guide), -1) {
		joined += block[2]
	}
	return joined
}

// follow runs a guide's commands in dir, with the fake model's key, and returns the totals of each report that they print.
func follow(t *testing.T, commands, dir string, env ...string) []string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", commands)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), append(env, "MODEL_API_KEY="+fakemodel.Key)...)
	out, err := cmd.CombinedOutput()
	t.Log(string(out))
	require.NoError(t, err)
	return regexp.MustCompile(`(?m)^\d passed, \d failed`).FindAllString(string(out), -1)
}

// TestTheGuideToAFirstRun follows it, with three local tasks in place of the benchmark's and a model that solves the first and third.
func TestTheGuideToAFirstRun(t *testing.T) {
	t.Parallel()
	host := testenv.Docker(t)
	model := fakemodel.Start(t, func(r fakemodel.Request) fakemodel.Reply {
		if strings.Contains(r.Raw, "touch /tmp/easy") {
			return fakemodel.Reply{Text: "Done."}
		}
		return fakemodel.Reply{Command: "touch /tmp/easy"}
	})
	task := func(file string) testenv.Task {
		return testenv.Task{Settings: "[environment]\ndocker_image = \"" + testenv.Debian + "\"\n", Solve: "touch " + file, Test: "test -e " + file}
	}
	tasks := testenv.Tasks(t, map[string]testenv.Task{"a": task("/tmp/easy"), "b": task("/tmp/hard"), "c": task("/tmp/easy")})
	commands := strings.ReplaceAll(blocksOf(t, "run-a-benchmark.md"), "terminal_bench_2", `terminal_bench_2 --path "$TASKS"`)
	assert.Equal(t, []string{"2 passed, 0 failed", "0 passed, 2 failed", "1 passed, 1 failed", "1 passed, 1 failed", "2 passed, 1 failed"},
		follow(t, commands, t.TempDir(), "DOCKER_HOST="+host, "MODEL_BASE_URL="+model.URL, "MODEL=gpt-5", "TASKS="+tasks))
}

// TestTheGuideToAnOwnBenchmark follows it, with a test image in place of Python's and a model that is right about half.
func TestTheGuideToAnOwnBenchmark(t *testing.T) {
	t.Parallel()
	host := testenv.Docker(t)
	model := fakemodel.Start(t, func(r fakemodel.Request) fakemodel.Reply {
		if strings.Contains(r.Raw, "capital") {
			return fakemodel.Reply{Text: "Paris."}
		}
		return fakemodel.Reply{Text: "echo 3 >count.txt"}
	})
	files, commands := map[string]string{}, ""
	for _, block := range fenced.FindAllStringSubmatch(readPage(t, "../../docs/own-benchmark.md"), -1) {
		switch name, text, _ := strings.Cut(strings.TrimPrefix(block[2], "# "), "\n"); block[1] {
		case "python":
			files[name] = strings.ReplaceAll(text, "python:3.13-slim", testenv.Debian)
		case "sh":
			commands += block[2]
		default:
			files[map[string]string{"jsonl": "acme/tasks.jsonl", "csv": "quiz/capitals.csv"}[block[1]]] = block[2]
		}
	}
	assert.Less(t, strings.Count(files["acme/__init__.star"], "\n"), 30)
	assert.Equal(t, []string{"2 passed, 0 failed", "0 passed, 2 failed", "1 passed, 1 failed", "1 passed, 1 failed"},
		follow(t, commands, testenv.Write(t, files), "DOCKER_HOST="+host, "MODEL_BASE_URL="+model.URL))
}
