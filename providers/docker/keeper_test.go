package docker_test

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/testenv"
)

// keepHouse does all that a keeper can do, and checks the outcome.
func keepHouse(t *testing.T, sb providers.Sandbox, content string) {
	t.Helper()
	running, err := sb.Processes(t.Context())
	require.NoError(t, err)
	assert.Zero(t, running)

	var said bytes.Buffer
	exit, err := sb.Exec(t.Context(), providers.Command{
		Script: "rm -rf /in; pwd; echo 'it'\\''s' >&2; exit 3", Dir: "/", User: providers.Root, Chore: true, Stdout: &said,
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

func TestHousekeepingCostsTheEngineOneProcess(t *testing.T) {
	provider := open(t)
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		sb := start(t, provider, specOf(image))
		keepHouse(t, sb, "small")
		assert.Equal(t, []string{"exec_start"}, costlyCalls(t, sb), image)
	}
}

func TestArchivesOfAnySizeAreWhole(t *testing.T) {
	sb := start(t, open(t), specOf(testenv.Busybox))
	for size := 124 << 10; size <= 129<<10; size += 512 { // about where the engine takes over
		keepHouse(t, sb, strings.Repeat("whole", size)[:size])
	}
}

func TestHousekeepingSurvivesTheAgent(t *testing.T) {
	provider := open(t)
	const keeper = `$(for p in /proc/[0-9]*; do [ "$(tr -d '\0' <$p/cmdline)" = /bin/sh ] && echo ${p#/proc/}; done 2>/dev/null)`
	for name, script := range map[string]string{
		"kills the keeper":     "kill -9 " + keeper,
		"writes to its output": "echo noise >/proc/" + keeper + "/fd/1",
		"removes tar":          "rm /bin/tar",
		"removes base64":       "rm /bin/base64",
		"removes head":         "rm /bin/head",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sb := start(t, provider, specOf(testenv.Debian))
			require.Equal(t, "done", sh(t, sb, script+" && echo done"))
			keepHouse(t, sb, "small")
		})
	}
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
	sh(t, sb, `for tool in cat sleep tar base64 head; do
		printf '#!/bin/sh\n[ "$(id -u)" != 0 ] || : >/planted\nexec /bin/%s "$@"\n' $tool >/tmp/$tool; chmod +x /tmp/$tool
	done`)
	keepHouse(t, sb, "small")
	sh(t, sb, "/bin/sleep 600 >/dev/null 2>&1 &")
	running, err := sb.Processes(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, running)
	assert.Empty(t, sh(t, sb, "ls -d /planted 2>/dev/null"))
	assert.Subset(t, costlyCalls(t, sb), []string{"extract-to-dir", "archive-path"}, "such an agent has no keeper to reach")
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
