package docker_test

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/testenv"
)

// keepHouse does each kind of galley's own work in a sandbox, and checks the outcome.
func keepHouse(t *testing.T, sb providers.Sandbox, content string) {
	t.Helper()
	running, err := sb.Processes(t.Context())
	require.NoError(t, err)
	assert.Zero(t, running)

	var said bytes.Buffer
	exit, err := sb.Exec(t.Context(), providers.Command{
		Script: "/bin/rm -rf /in; pwd; echo 'it'\\''s' >&2; exit 3", Dir: "/", User: providers.Root, Chore: true, Stdout: &said,
	})
	require.NoError(t, err)
	assert.Equal(t, 3, exit.Code)
	assert.Equal(t, "/\nit's\n", said.String())

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, w.AddFS(fstest.MapFS{"in/file": {Data: []byte(content), Mode: 0o640}}))
	require.NoError(t, w.Close())
	require.NoError(t, sb.Upload(t.Context(), &archive))

	archive.Reset()
	require.NoError(t, sb.Download(t.Context(), "/in/file", &archive))
	r := tar.NewReader(&archive)
	header, err := r.Next()
	require.NoError(t, err)
	assert.EqualValues(t, 0o640, header.Mode&0o777)
	back, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Equal(t, content, string(back))
}

// costlyCalls returns what the engine has done for a container, of starting processes and moving archives.
func costlyCalls(t *testing.T, sb providers.Sandbox) (calls []string) {
	messages, ended := connect(t).Events(t.Context(), events.ListOptions{
		Since: "0", Until: time.Now().Format(time.RFC3339Nano), Filters: filters.NewArgs(filters.Arg("container", sb.ID())),
	})
	for {
		select {
		case m := <-messages:
			switch action, _, _ := strings.Cut(string(m.Action), ":"); events.Action(action) {
			case events.ActionExecStart, events.ActionExtractToDir, events.ActionArchivePath:
				calls = append(calls, action)
			}
		case err := <-ended:
			require.ErrorIs(t, err, io.EOF)
			return calls
		}
	}
}

func TestCommandsAndHousekeepingCostTheEngineOneProcess(t *testing.T) {
	provider := open(t)
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		sb := start(t, provider, specOf(image))
		keepHouse(t, sb, "small")
		for range 5 {
			assert.Equal(t, "ran", sh(t, sb, "echo ran"))
		}
		assert.Equal(t, "input", run(t, sb, providers.Command{Script: "cat", Stdin: strings.NewReader("input"), User: providers.Root}))
		assert.Equal(t, []string{"exec_start"}, costlyCalls(t, sb), image)
	}
}

func TestCommandsOfAUserWhoIsNotRootCostTheEngineOneMore(t *testing.T) {
	spec := specOf(testenv.Debian)
	spec.Plan.User = "nobody"
	sb := start(t, open(t), spec)
	for range 5 {
		assert.Equal(t, "nobody", sh(t, sb, "id -un"))
		assert.Equal(t, "root", run(t, sb, providers.Command{Script: "id -un", User: providers.Root}))
	}
	require.NoError(t, sb.Kill(t.Context()))
	running, err := sb.Processes(t.Context())
	require.NoError(t, err)
	assert.Zero(t, running)
	assert.Equal(t, "nobody", sh(t, sb, "id -un"))
	assert.Equal(t, []string{"exec_start", "exec_start"}, costlyCalls(t, sb))
}

// theLongWay gives a command an input that is not at hand, which no channel takes.
func theLongWay(script string) providers.Command {
	return providers.Command{Script: script, Stdin: io.MultiReader()}
}

func TestACommandInAChannelIsAsTheEngineWouldStartIt(t *testing.T) {
	const inherited = `id; pwd; umask; env | grep -v '^GALLEY_COMMAND=\|^SHLVL=' | sort; ls /proc/self/fd
		grep '^Sig[BI]\|^Cap\|^NoNewPrivs\|^Seccomp' /proc/self/status
		cd /proc/self && cat limits cgroup oom_score_adj coredump_filter && stat -c %U environ && readlink ns/net`
	provider := open(t)
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		for _, user := range []string{"0", "65534"} {
			sb := start(t, provider, built(t, "FROM "+image+"\nENV PATH=/opt/bin:$PATH file=a name=b machine=c program=d\nWORKDIR /srv\nUSER "+user+"\n"))
			before := len(costlyCalls(t, sb))
			got := run(t, sb, providers.Command{Script: inherited, Stdin: strings.NewReader("")})
			assert.Contains(t, got, "program=d")
			assert.Equal(t, run(t, sb, theLongWay(inherited)), got)
			assert.Len(t, costlyCalls(t, sb), before+1)
		}
	}
}

func TestACommandHasItsUsersGroupsAndHomeAsTheyAreNow(t *testing.T) {
	spec := specOf(testenv.Debian)
	spec.Plan.User = "nobody"
	sb := start(t, open(t), spec)
	asRoot := func(script string) { run(t, sb, providers.Command{Script: script, User: providers.Root}) }
	assert.Equal(t, "nogroup", sh(t, sb, "id -Gn"))
	asRoot("echo builders:x:4821:nobody >>/etc/group")
	assert.Equal(t, "nogroup builders", sh(t, sb, "id -Gn"))
	asRoot("sed -i 's,^\\(nobody:.*\\):/nonexistent:,\\1:/srv:,' /etc/passwd")
	assert.Equal(t, "/srv", sh(t, sb, "echo $HOME"))
}

func TestCommandsRunWhereNoChannelCan(t *testing.T) {
	sb := start(t, open(t), built(t, "FROM rig/debian\nRUN rm /bin/chmod\n"))
	assert.Equal(t, "0", sh(t, sb, "grep -s ^galley- /proc/[0-9]*/comm | wc -l"))
	assert.Empty(t, sh(t, sb, "ls -d /galley-* /*/galley-* 2>/dev/null"))
	keepHouse(t, sb, "small")
	before := len(costlyCalls(t, sb))
	sh(t, sb, ":")
	assert.Len(t, costlyCalls(t, sb), before+1, "galley does not try again for each command")
}

func TestAChannelThatGoesWrongAtOnceIsGivenUp(t *testing.T) {
	const killsTheChannel = `kill -9 $(grep -ls ^galley-channel /proc/[0-9]*/comm | cut -d/ -f3); export FROM_BASHRC=yes`
	sb := start(t, open(t), built(t, "FROM rig/debian\nCOPY bashrc /root/.bashrc\n", "bashrc", killsTheChannel))
	assert.Equal(t, "yes 0", sh(t, sb, "echo $FROM_BASHRC $(grep -s ^galley- /proc/[0-9]*/comm | wc -l)"))
	keepHouse(t, sb, "small")
}

const channel = `$(grep -ls ^galley-channel /proc/[0-9]*/comm | cut -d/ -f3)`

func TestNoCommandCanReachIntoItsChannel(t *testing.T) {
	sb := start(t, open(t), specOf(testenv.Debian))
	said := sh(t, sb, "cd /proc/"+channel+"; echo forged >fd/1; echo order >fd/0; head -c1 fd/0; head -c1 mem")
	assert.Equal(t, 4, strings.Count(said, "Permission denied"), said)
}

func TestNoCommandRunsTwiceOrIsLostWhenItsChannelIsSignalled(t *testing.T) {
	provider := open(t)
	for _, signal := range []string{"KILL", "STOP"} {
		t.Run(signal, func(t *testing.T) {
			t.Parallel()
			sb := start(t, provider, specOf(testenv.Debian))
			run(t, sb, theLongWay("kill -"+signal+" "+channel))
			assert.Equal(t, "once", sh(t, sb, "echo once >>/runs; cat /runs"))
			assert.Equal(t, "once", sh(t, sb, "cat /runs"))
			keepHouse(t, sb, "small")
		})
	}
	t.Run("by the command itself", func(t *testing.T) {
		t.Parallel()
		sb := start(t, provider, specOf(testenv.Debian))
		exit, err := sb.Exec(t.Context(), providers.Command{Script: "echo once >>/runs; kill -9 " + channel + "; sleep 600"})
		require.NoError(t, err, "which would earn the agent a new turn")
		assert.Equal(t, providers.Exit{Code: 137}, exit)
		assert.Equal(t, "once", sh(t, sb, "cat /runs"))
		running, err := sb.Processes(t.Context())
		require.NoError(t, err)
		assert.Zero(t, running, "it would run on past any timeout")
	})
	t.Run("with any other signal", func(t *testing.T) {
		t.Parallel()
		sb := start(t, provider, specOf(testenv.Debian))
		assert.Equal(t, "unharmed", sh(t, sb, "for s in TERM HUP INT PIPE TSTP; do kill -$s "+channel+"; done; echo unharmed"))
		assert.Len(t, costlyCalls(t, sb), 1)
	})
}

func TestWhatACommandSetsForItsChannelReachesNoOther(t *testing.T) {
	const settings = "nice; ionice; chrt -p $$ | cut -d: -f2; grep Cpus_allowed: /proc/self/status; cat /proc/self/limits"
	sb := start(t, open(t), specOf(testenv.Debian))
	want := sh(t, sb, settings)
	for _, set := range []string{
		"renice -n 19 -p", "ionice -c 3 -p", "chrt -i -p 0", "taskset -p 1", "prlimit --fsize=0 --pid", "prlimit --nofile=2 --pid",
	} {
		sh(t, sb, set+" "+channel)
		assert.Equal(t, want, sh(t, sb, settings), set)
	}
}

func TestAnAgentThatIsNotRootGetsNoSecondChannel(t *testing.T) {
	spec := specOf(testenv.Debian)
	spec.Plan.User = "nobody"
	sb := start(t, open(t), spec)
	const mine = `grep -ls ^galley-channel /proc/[0-9]*/comm | while read -r f; do grep -c "^Uid:.$(id -u)" ${f%/*}/status; done | grep -c 1`
	run(t, sb, providers.Command{Script: "echo builders:x:4821:nobody >>/etc/group", User: providers.Root})
	assert.Equal(t, "1", sh(t, sb, mine), "its first command may have a new one, as set-up often changes the accounts")
	sh(t, sb, "kill -9 -1")
	assert.Equal(t, "0", sh(t, sb, mine))
	assert.Equal(t, "0", run(t, sb, providers.Command{Script: mine, User: "4821"}))
}

func TestAConnectionThatDropsUnderACommandIsTheEnginesFault(t *testing.T) {
	gate, sb := startBehindGate(t)
	cut := sync.OnceFunc(func() { gate.Cut(); gate.Mend() })
	_, err := sb.Exec(t.Context(), providers.Command{Script: "echo started; sleep 600", Stdout: onWrite(cut)})
	requireFault(t, err, plan.FaultProvider, true, "")
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestACommandMayKillEveryCat(t *testing.T) {
	provider := open(t)
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		sb := start(t, provider, specOf(image))
		assert.Equal(t, "after", sh(t, sb, `until cats=$(grep -lsx cat /proc/[0-9]*/comm | cut -d/ -f3); [ -n "$cats" ]; do :; done
			kill $cats; for cat in $cats; do while [ -e /proc/$cat ]; do :; done; done; echo after`))
	}
}

func TestABackgroundProcessMayFloodItsChannel(t *testing.T) {
	sb := start(t, open(t), specOf(testenv.Debian))
	assert.Equal(t, "up", sh(t, sb, "(until [ -e /go ]; do sleep 0.01; done; head -c 40000000 /dev/zero && touch /flooded) & echo up"))
	run(t, sb, theLongWay("touch /go; until [ -e /flooded ]; do sleep 0.1; done"))
	assert.Equal(t, "after", sh(t, sb, "echo after"))
}

func TestArchivesOfAnySizeAreWhole(t *testing.T) {
	sb := start(t, open(t), specOf(testenv.Busybox))
	for size := 124 << 10; size <= 129<<10; size += 512 { // about where the engine takes over
		keepHouse(t, sb, strings.Repeat("whole", size)[:size])
	}
}

func TestHousekeepingSurvivesTheAgent(t *testing.T) {
	provider := open(t)
	for name, script := range map[string]string{
		"removes tar":  "rm /bin/tar",
		"removes head": "rm /bin/head",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sb := start(t, provider, specOf(testenv.Debian))
			require.Equal(t, "done", sh(t, sb, script+" && echo done"))
			keepHouse(t, sb, "small")
		})
	}
}

func TestAnUploadEndsWithItsContext(t *testing.T) {
	sb := start(t, open(t), specOf(testenv.Busybox))
	never, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, sb.Upload(ctx, never), context.DeadlineExceeded)
}

func TestAChoreEndsWithItsContext(t *testing.T) {
	sb := start(t, open(t), specOf(testenv.Busybox))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := sb.Exec(ctx, providers.Command{Script: "sleep 600", Dir: "/", User: providers.Root, Chore: true})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, "0", sh(t, sb, "ps | grep -c '[s]leep 600'"))
	keepHouse(t, sb, "small")
}

func TestRootRunsNoToolThatAnotherUserPlanted(t *testing.T) {
	sb := start(t, open(t), built(t, "FROM rig/debian\nENV PATH=/tmp:$PATH\nUSER 1000\n"))
	sh(t, sb, `for tool in cat sleep tar head uname chmod rm; do
		printf '#!/bin/sh\n[ "$(id -u)" != 0 ] || : >/planted\nexec /bin/%s "$@"\n' $tool >/tmp/$tool; chmod +x /tmp/$tool
	done`)
	keepHouse(t, sb, "small")
	sh(t, sb, "/bin/sleep 600 >/dev/null 2>&1 &")
	running, err := sb.Processes(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, running)
	assert.Empty(t, sh(t, sb, "ls -d /planted 2>/dev/null"))
	assert.Subset(t, costlyCalls(t, sb), []string{"extract-to-dir", "archive-path"}, "root's tar does not meet such an agent's files")
}

func TestAKeptContainerHoldsNoStreamOfAClosedProvider(t *testing.T) {
	first := open(t)
	sb, err := first.Start(t.Context(), specOf(testenv.Busybox))
	require.NoError(t, err)
	d, second := connect(t), open(t)
	t.Cleanup(func() { assert.NoError(t, second.Remove(context.Background(), sb.ID())) })
	execs := func(c require.TestingT) int {
		found, err := d.ContainerInspect(t.Context(), sb.ID())
		require.NoError(c, err)
		return len(found.ExecIDs)
	}
	require.Equal(t, 1, execs(t))
	require.NoError(t, first.Close())
	assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Zero(c, execs(c)) }, time.Minute, 20*time.Millisecond)
}

// BenchmarkCommand is a trivial command in a channel, and one that the engine starts.
func BenchmarkCommand(b *testing.B) {
	sb := startForBenchmark(b)
	for name, cmd := range map[string]providers.Command{"channel": {Script: "true"}, "engine": theLongWay("true")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				exit, err := sb.Exec(b.Context(), cmd)
				require.NoError(b, err)
				require.Zero(b, exit)
			}
		})
	}
}
