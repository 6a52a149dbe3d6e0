package kubernetes_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers/internal/cloudtest"
	"github.com/galley/galley/providers/kubernetes/internal/testcluster"
	"github.com/galley/galley/testdata/testenv"
)

// galley is the built command, with a config file that points it at a tenant.
type galley struct {
	*testcluster.Tenant
	t           testing.TB
	binary, dir string
	env         []string
}

func newGalley(t testing.TB, binary string) galley {
	tenant := newTenant(t, rbac)
	t.Cleanup(tenant.RequireEmpty)
	dir := testenv.Write(t, map[string]string{"galley.yaml": "environments: {kubernetes: {context: " + tenant.Name + "}}\n"})
	return galley{tenant, t, binary, dir, nil}
}

// start returns the process, and a function that waits for an exit status and returns all that was printed.
func (g galley) start(args ...string) (*exec.Cmd, func(status int) string) {
	var out bytes.Buffer
	cmd := exec.CommandContext(g.t.Context(), g.binary, append(args, "--env", "kubernetes")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.dir, &out, &out
	cmd.Env = append(cmd.Environ(), g.env...)
	require.NoError(g.t, cmd.Start())
	return cmd, func(status int) string {
		_ = cmd.Wait() // the status says it all
		require.Equal(g.t, status, cmd.ProcessState.ExitCode(), "%.4000s", &out)
		require.NotRegexp(g.t, `(?m)^[EWI]\d{4} `, out.String(), "client-go's log")
		return out.String()
	}
}

func (g galley) exits(status int, args ...string) string {
	_, wait := g.start(args...)
	return wait(status)
}

func (g galley) awaitPods(n int) {
	require.Eventually(g.t, func() bool { return len(g.Pods()) == n }, 2*time.Minute, 100*time.Millisecond)
}

// logIn to the test registry, and return the --env-params that name it.
func (g *galley) logIn() string {
	login, host, _ := strings.Cut(testenv.Need(g.t, "GALLEY_TEST_REGISTRY", "a registry, as USER:PASSWORD@HOST"), "@")
	g.env = []string{"DOCKER_CONFIG=" + testenv.Write(g.t, map[string]string{
		"config.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(login))),
	})}
	return "build.registry: " + host + "/galley-test/pods"
}

// composeTask passes if the solution writes to /answer what the service db says, which is a variable and a mounted file.
func composeTask(t *testing.T, solution string) string {
	return testenv.Write(t, map[string]string{
		"task.toml": "", "instruction.md": "Ask db.", "solution/solve.sh": "#!/bin/sh\n" + solution,
		"tests/test.sh":             "#!/bin/sh\ngrep -cx 'good day' /answer >/logs/verifier/reward.txt",
		"environment/Dockerfile":    "FROM " + testenv.Busybox + "\nWORKDIR /app\n",
		"environment/db/Dockerfile": "FROM " + testenv.Busybox + "\nCMD echo ready; exec nc -ll -p 8000 -e echo $FIRST $(cat /second)\n",
		"environment/second":        "day",
		"environment/docker-compose.yaml": `services:
  main: {depends_on: {db: {condition: service_healthy}}}
  db:
    build: db
    environment: {FIRST: good}
    volumes: ["./second:/second:ro"]
    healthcheck: {test: "netstat -ltn | grep -q :8000"}
`,
	})
}

func TestCommand(t *testing.T) {
	t.Parallel()
	newTenant(t, rbac) // to skip before the build
	binary := testenv.Galley(t, runtime.GOOS)
	oracle := func(t *testing.T, solution string, more ...string) []string {
		return append([]string{"run", "harbor", "oracle", "--path", cloudtest.Tasks(t, 1, solution)}, more...)
	}
	for name, test := range map[string]func(*testing.T, galley){
		"a Harbor-format task": func(t *testing.T, g galley) {
			g.Break("POST pods", testcluster.TooManyRequests, testcluster.LoseReply)
			out := g.exits(0, oracle(t, "touch /solved", "--format", "json")...)
			assert.Contains(t, out, `"passed":1,"failed":0,"errors":0`)
			assert.NotContains(t, out, "background_processes", "nothing of the driver's passes for the agent's")
			assert.Contains(t, g.exits(0, oracle(t, ":")...), "0 passed, 1 failed, 0 errors")
		},
		"a SWE-bench row": func(t *testing.T, g galley) {
			rows := testenv.Data(t, "swebench_verified", "rows.jsonl")
			out := g.exits(0, "run", "swebench_verified", "oracle", "--path", rows, "--task", "pallets__flask-5014")
			assert.Contains(t, out, "1 passed, 0 failed, 0 errors")
		},
		"an agent that removes the image's WORKDIR is graded": func(t *testing.T, g galley) {
			image := "registry.test/" + g.Name
			cluster.Push(image, &testcluster.Image{Base: testenv.Debian, Workdir: "/app"})
			out := g.exits(0, oracle(t, "rm -r /app && touch /solved", "--env-params", "image: "+image)...)
			assert.Contains(t, out, "1 passed, 0 failed, 0 errors")
		},
		"a Dockerfile, by way of a registry": func(t *testing.T, g galley) {
			registry := g.logIn()
			task := testenv.Write(t, map[string]string{
				"task.toml": "", "instruction.md": "Wait.", "environment/Dockerfile": "FROM " + testenv.Debian + "\nCOPY reward /\n",
				"environment/reward": "1", "tests/test.sh": "cp /reward /logs/verifier/reward.txt",
			})
			out := g.exits(0, "run", "harbor", "nop", "--path", task, "--env-params", registry)
			assert.Contains(t, out, "1 passed, 0 failed, 0 errors")
		},
		"a Compose file, by way of a registry": func(t *testing.T, g galley) {
			registry := g.logIn()
			out := g.exits(0, "run", "harbor", "oracle", "--path", composeTask(t, "sleep 1 | nc db 8000 >/answer"), "--env-params", registry)
			assert.Contains(t, out, "1 passed, 0 failed, 0 errors")
			var logs []string
			require.NoError(t, filepath.WalkDir(g.dir, func(path string, _ fs.DirEntry, err error) error {
				if strings.HasSuffix(path, "/services/db.log") {
					text, _ := os.ReadFile(path)
					logs = append(logs, string(text))
				}
				return err
			}))
			assert.Equal(t, []string{"ready\n"}, logs)
		},
		"clean removes a dead run's services and their Secret": func(t *testing.T, g galley) {
			registry := g.logIn()
			dead, wait := g.start("run", "harbor", "oracle", "--path", composeTask(t, "sleep 600"), "--env-params", registry)
			g.awaitPods(1)
			require.Eventually(t, func() bool { return g.Pods()[0].Status.Phase == "Running" }, 2*time.Minute, 100*time.Millisecond)
			require.NoError(t, dead.Process.Kill())
			wait(-1)
			require.Len(t, g.Secrets(), 1)
			g.exits(0, "clean")
			g.RequireEmpty()
		},
		"a network for set-up alone": func(t *testing.T, g galley) {
			const ifOffline = `[ "$(wc -l </proc/net/route)" -gt 1 ] || touch /solved`
			out := g.exits(0, oracle(t, ifOffline, "--env-params", "{setup_network.mode: public, network.mode: no-network}")...)
			assert.Contains(t, out, "1 passed, 0 failed, 0 errors")
		},
		"no node": func(t *testing.T, g galley) {
			params := `{"node_selector": {"pool": "none"}, "schedule_timeout_s": 1}`
			out := g.exits(1, oracle(t, ":", "--env-params", params, "--max-retries", "0", "--format", "json")...)
			assert.Contains(t, out, `"kind":"unschedulable"`)
		},
		"a Pod that the cluster would refuse": func(t *testing.T, g galley) {
			assert.Contains(t, g.exits(2, oracle(t, ":", "--env-params", "runtime_class: gvisor")...), `"gvisor" not found`)
			assert.NoDirExists(t, filepath.Join(g.dir, "results"))
		},
		"clean removes only a dead run's, and a signal a live run's": func(t *testing.T, g galley) {
			dead, waitDead := g.start(oracle(t, "sleep 600", "--run-id", "dead")...)
			alive, waitAlive := g.start(oracle(t, "sleep 600", "--run-id", "alive")...)
			g.awaitPods(2)
			require.NoError(t, dead.Process.Kill())
			waitDead(-1)
			g.exits(0, "clean")
			g.awaitPods(1)
			assert.Equal(t, "alive", g.Pods()[0].Labels["galley.run"])
			require.NoError(t, alive.Process.Signal(os.Interrupt))
			waitAlive(130)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newGalley(t, binary))
		})
	}
}

// BenchmarkScale has the built command hold 1,000 sandboxes at once, each with a command running, at the default pace.
// Commands do nothing. The memory is that of the command alone.
func BenchmarkScale(b *testing.B) {
	const n = 1000
	binary, path := testenv.Galley(b, runtime.GOOS), cloudtest.Tasks(b, n, ":")
	for b.Loop() {
		g := newGalley(b, binary)
		image := "registry.test/" + g.Name
		cluster.Push(image, &testcluster.Image{Idle: cloudtest.NewIdle(n)})
		run, wait := g.start("run", "harbor", "oracle", "--path", path, "--task-concurrency", fmt.Sprint(n), "--max-retries", "0",
			"--env-params", "image: "+image)
		require.Contains(b, wait(0), fmt.Sprint(n, " passed"))

		peak, calls := float64(run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss), 0
		if runtime.GOOS == "linux" {
			peak *= 1024
		}
		for _, count := range g.Calls() {
			calls += count
		}
		b.ReportMetric(peak/1e6, "peak-MB")
		b.ReportMetric(float64(calls)/n, "calls/attempt")
		b.Log(g.Calls())
	}
}
