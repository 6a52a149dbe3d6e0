package cloudtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/testenv"
)

// galley is the built command, pointed at one fake.
type galley struct {
	t                     testing.TB
	binary, provider, dir string
	env                   map[string]string
}

func (c Target) galley(t testing.TB, binary string, s *Service) galley {
	return galley{t, binary, c.Driver.ID, t.TempDir(), c.Serve(t, s)}
}

// process is a run of the command.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

func (g galley) start(args ...string) *process {
	p := &process{t: g.t, Cmd: exec.CommandContext(g.t.Context(), g.binary, append(args, "--env", g.provider, "--format", "json")...)}
	environment.Lock()
	p.Dir, p.Env, p.Stdout, p.Stderr = g.dir, os.Environ(), &p.stdout, &p.stderr
	environment.Unlock()
	for name, value := range g.env {
		p.Env = append(p.Env, name+"="+value)
	}
	require.NoError(g.t, p.Start())
	return p
}

// exits waits for the status given, or -1 for a kill.
func (p *process) exits(status int) *process {
	p.t.Helper()
	_ = p.Wait() // the status says it all
	require.Equal(p.t, status, p.ProcessState.ExitCode(), "%.2000s\n%.2000s", &p.stdout, &p.stderr)
	return p
}

type summary struct{ Passed, Failed, Errors int }

func (p *process) summary() (s summary) {
	require.NoError(p.t, json.NewDecoder(&p.stdout).Decode(&s))
	return s
}

// Tasks writes n tasks in Harbor's format, which pass if the solution makes /solved.
func Tasks(t testing.TB, n int, solution string) string {
	files := map[string]string{}
	for i := range n {
		for name, content := range map[string]string{
			"task.toml": "[agent]\ntimeout_sec = 900\n[verifier]\ntimeout_sec = 900\n" +
				"[environment]\ndocker_image = 'rig/busybox:latest'\ncpus = 1\nmemory_mb = 512\n",
			"instruction.md":    "Make /solved.\n",
			"solution/solve.sh": solution + "\n",
			"tests/test.sh":     "if [ -e /solved ]; then echo 1; else echo 0; fi | tee /logs/verifier/reward.txt\n",
		} {
			files[fmt.Sprintf("task-%d/%s", i, name)] = content
		}
	}
	return testenv.Write(t, files)
}

// Command checks the driver as a user meets it, through the built command.
func (c Target) Command(t *testing.T) {
	testenv.Docker(t)
	binary := testenv.Galley(t, runtime.GOOS)
	for name, test := range map[string]func(*testing.T, *Service, galley){
		"a Harbor-format task":             harborTask,
		"a SWE-bench row":                  swebenchRow,
		"a network for set-up alone":       setupNetwork,
		"an interrupt leaves nothing":      interrupt,
		"clean removes only a dead run's":  hardKill,
		"missing credentials stop the run": c.noCredentials,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewService(t, Docker(t))
			test(t, s, c.galley(t, binary, s))
			assert.Empty(t, s.Live(), "sandboxes were left")
		})
	}
}

func harborTask(t *testing.T, s *Service, g galley) {
	path := Tasks(t, 1, "touch /solved")
	s.Inject(Create, Throttle, LoseReply)
	run := g.start("run", "harbor", "oracle", "--path", path).exits(0)
	assert.NotContains(t, run.stdout.String(), "background_processes", "nothing of the driver's passes for the agent's")
	assert.Equal(t, summary{Passed: 1}, run.summary())
	assert.Equal(t, summary{Failed: 1}, g.start("run", "harbor", "nop", "--path", path).exits(0).summary())
}

// CallsAnAttempt returns how many calls one more trivial task costs a run.
func (c Target) CallsAnAttempt(t *testing.T) int {
	calls := func(tasks int) int {
		s := NewService(t, NewIdle(1))
		run := c.galley(t, testenv.Galley(t, runtime.GOOS), s).start("run", "harbor", "oracle", "--path", Tasks(t, tasks, ":"))
		require.Equal(t, summary{Passed: tasks}, run.exits(0).summary())
		return len(s.Arrivals())
	}
	// A slow moment of the machine's adds calls, as galley then asks after the sandbox.
	return min(calls(2), calls(2), calls(2)) - calls(1)
}

func swebenchRow(t *testing.T, _ *Service, g galley) {
	rows := testenv.Data(t, "swebench_verified", "rows.jsonl")
	run := g.start("run", "swebench_verified", "oracle", "--path", rows, "--task", "pallets__flask-5014")
	assert.Equal(t, summary{Passed: 1}, run.exits(0).summary())
}

// setupNetwork checks that the service takes the change. A fake's sandboxes have no network to lose.
func setupNetwork(t *testing.T, _ *Service, g galley) {
	const networks = "{setup_network.mode: public, network.mode: no-network}"
	run := g.start("run", "harbor", "oracle", "--path", Tasks(t, 1, "touch /solved"), "--env-params", networks)
	assert.Equal(t, summary{Passed: 1}, run.exits(0).summary())
}

// sleeping starts a run, and returns once it has a sandbox.
func sleeping(t *testing.T, s *Service, g galley) *process {
	before := len(s.All())
	run := g.start("run", "harbor", "oracle", "--path", Tasks(t, 1, "sleep 600"))
	<-until(t, func() bool { return len(s.All()) > before }).Done()
	return run
}

func interrupt(t *testing.T, s *Service, g galley) {
	run := sleeping(t, s, g)
	require.NoError(t, run.Process.Signal(syscall.SIGINT))
	run.exits(130)
}

func hardKill(t *testing.T, s *Service, g galley) {
	dead, alive := sleeping(t, s, g), sleeping(t, s, g)
	require.NoError(t, dead.Process.Kill())
	dead.exits(-1)
	require.Len(t, s.Live(), 2)
	assert.Greater(t, s.Live()[0].Lifetime.Seconds(), 1800.0, "it outlasts the plan's timeouts, and then expires")

	g.start("clean").exits(0)
	assert.Equal(t, s.All()[1:], s.Live())
	require.NoError(t, alive.Process.Signal(syscall.SIGTERM))
	alive.exits(143)
}

func (c Target) noCredentials(t *testing.T, s *Service, g galley) {
	g.env[c.KeyVariable] = ""
	path := Tasks(t, 1, ":")
	g.start("plan", "harbor", "--path", path).exits(0)
	assert.Contains(t, g.start("run", "harbor", "oracle", "--path", path).exits(2).stderr.String(), c.KeyVariable)
	assert.NoDirExists(t, filepath.Join(g.dir, "results"))
	assert.Empty(t, s.Arrivals())
}
