package envstate_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/volume"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/envstate"
	"github.com/galley/galley/envstate/testdata/fakequeue"
	"github.com/galley/galley/providers/docker/daemon"
	"github.com/galley/galley/testdata/testenv"
)

// local is a project on the test engine, with a fake queue that its containers can reach.
type local struct {
	*project
	engine  *daemon.Daemon
	queue   *fakequeue.Queue
	runtime string
}

func withWorkspaces(p envstate.Project) envstate.Project {
	p.DeleteWorkspaces = true
	return p
}

// newLocal fills in the template, as a user would. Edits are pairs of old and new text.
func newLocal(t *testing.T, binary string, edits ...string) *local {
	t.Parallel()
	engine, err := daemon.Connect(t.Context())
	require.NoError(t, err)
	l := &local{project: newProject(t, ""), engine: engine, queue: &fakequeue.Queue{}}
	l.Timeout = 2 * time.Minute
	require.NoError(t, os.Remove(l.path("sandbox.yaml")))
	require.NoError(t, l.Init("self-host", "docker"))
	l.write("sandbox.yaml", strings.NewReplacer(append(edits,
		"<tool-image>", testenv.Debian, `binary: ""`, "binary: "+binary, "https://api.anthropic.com", l.serveQueue(),
		"<environment-id>", fakequeue.Environment, "<environment-key>", fakequeue.Key)...).Replace(l.read("sandbox.yaml")))
	t.Cleanup(func() {
		assert.NoError(t, withWorkspaces(l.Project).Delete(context.Background(), yes))
		assert.NoError(t, l.DeleteTool(context.Background(), yes))
	})
	return l
}

// serveQueue returns the queue's address. The engine's containers reach only each other, so one of them relays to a
// socket of this process.
func (l *local) serveQueue() string {
	t := l.t
	dir, err := os.MkdirTemp("", "queue") // a socket's path must be short
	require.NoError(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	require.NoError(t, err)
	server := &http.Server{Handler: l.queue}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	relay, err := l.engine.ContainerCreate(t.Context(),
		&container.Config{Image: testenv.Debian, Cmd: []string{"python3", "-c", sample(t, "relay.py")}},
		&container.HostConfig{Binds: []string{dir + ":/queue"}}, nil, nil, "")
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, l.engine.ContainerRemove(context.Background(), relay.ID, container.RemoveOptions{Force: true}))
		server.Close()
		os.RemoveAll(dir)
	})
	require.NoError(t, l.engine.ContainerStart(t.Context(), relay.ID, container.StartOptions{}))
	return "http://" + l.inspect(relay.ID).NetworkSettings.Networks["bridge"].IPAddress + ":8080"
}

func (l *local) up() {
	_, err := l.CreateTool(l.t.Context())
	require.NoError(l.t, err)
	l.runtime = l.mustCreate().Runtime.ID
}

func (l *local) inspect(id string) container.InspectResponse {
	c, err := l.engine.ContainerInspect(l.t.Context(), id)
	require.NoError(l.t, err)
	return c
}

func (l *local) made() filters.Args {
	return filters.NewArgs(filters.Arg("label", "galley.env.worker="+l.runtime))
}

// sandboxes returns the worker's containers by session.
func (l *local) sandboxes() map[string]string {
	list, err := l.engine.ContainerList(l.t.Context(), container.ListOptions{All: true, Filters: l.made()})
	require.NoError(l.t, err)
	ids := map[string]string{}
	for _, c := range list {
		ids[c.Labels["galley.env.session"]] = c.ID
	}
	return ids
}

func (l *local) volumes() (names []string) {
	list, err := l.engine.VolumeList(l.t.Context(), volume.ListOptions{Filters: l.made()})
	require.NoError(l.t, err)
	for _, v := range list.Volumes {
		names = append(names, v.Name)
	}
	return names
}

func (l *local) until(what string, done func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		require.True(l.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func (l *local) kill(id string) {
	require.NoError(l.t, l.engine.ContainerKill(l.t.Context(), id, "KILL"))
}

func newSession() string { return "sesn_" + rand.Text() }

func TestDocker(t *testing.T) {
	testenv.Docker(t)
	binary := testenv.Galley(t, "linux")

	t.Run("sessions", func(t *testing.T) {
		l := newLocal(t, binary, "    memory_mb: 0", "    memory_mb: 512\n    env: {GREETING: hi}")
		require.NoError(t, l.engine.ImageTag(t.Context(), testenv.Debian, "galley-build:only-a-from"))
		l.up()
		assert.Contains(t, l.read("sandbox.yaml"), `id: "galley-tool:`)
		assert.Equal(t, testenv.Debian+":latest", l.status().Tool.ImageURL)
		assert.NotContains(t, l.inspect(l.runtime).Config.Labels, "galley.run")

		mine, other := newSession(), newSession()
		check := l.queue.Add(fakequeue.Work{Type: "healthcheck", Session: newSession()})
		first := l.queue.Add(fakequeue.Work{Session: mine, Command: "echo $GREETING | tee note; pwd"}).
			Until(t, fakequeue.Stopped)
		assert.Equal(t, []string{"hi", "/workspace"}, strings.Fields(first.Result))
		assert.Equal(t, fakequeue.Key, first.Bearers["ack"])
		assert.Equal(t, first.Token, first.Bearers["events"])
		assert.True(t, check.Seen().Stopped)
		assert.NotContains(t, check.Seen().Bearers, "heartbeat")

		again := l.queue.Add(fakequeue.Work{Session: mine, Command: "echo files: *", NoToken: true})
		apart := l.queue.Add(fakequeue.Work{Session: other, Command: "echo files: *"})
		assert.Equal(t, "files: note", strings.TrimSpace(again.Until(t, fakequeue.Stopped).Result))
		assert.Equal(t, fakequeue.Key, again.Seen().Bearers["events"])
		assert.Equal(t, "files: *", strings.TrimSpace(apart.Until(t, fakequeue.Stopped).Result))
		l.until("the sandboxes are removed", func() bool { return len(l.sandboxes()) == 0 })

		busy := l.queue.Add(fakequeue.Work{Session: mine, Command: "sleep 600"})
		busy.Until(t, fakequeue.Streaming)
		sandbox := l.inspect(l.sandboxes()[mine])
		assert.NotContains(t, printed(t, sandbox), fakequeue.Key)
		assert.NotContains(t, printed(t, sandbox), "docker.sock")
		assert.NotContains(t, sandbox.Config.Labels, "galley.run")
		assert.EqualValues(t, 512<<20, sandbox.HostConfig.Memory)

		require.NoError(t, l.Delete(t.Context(), yes))
		assert.True(t, busy.Seen().Stopped)
		assert.Empty(t, l.sandboxes())
		kept := l.volumes()
		assert.ElementsMatch(t, []string{"galley-workspace-" + mine, "galley-workspace-" + other}, kept)
		assert.Contains(t, l.said(), "the Docker volume galley-workspace-"+mine)

		l.runtime = l.mustCreate().Runtime.ID
		back := l.queue.Add(fakequeue.Work{Session: mine, Command: "cat note"})
		assert.Equal(t, "hi", strings.TrimSpace(back.Until(t, fakequeue.Stopped).Result))
		require.NoError(t, l.Delete(t.Context(), yes))
		for _, name := range kept {
			require.NoError(t, l.engine.VolumeRemove(t.Context(), name, false))
		}
	})

	t.Run("deaths", func(t *testing.T) {
		l := newLocal(t, binary, "max_sessions: 4", "max_sessions: 2")
		l.up()
		sessions := []string{newSession(), newSession(), newSession(), newSession()}
		var items []*fakequeue.Item
		for _, session := range sessions {
			items = append(items, l.queue.Add(fakequeue.Work{Session: session, Command: "sleep 600"}))
		}
		items[0].Until(t, fakequeue.Streaming)
		items[1].Until(t, fakequeue.Streaming)
		assert.False(t, items[2].Seen().Acked, "no work is claimed without room for it")

		l.kill(l.sandboxes()[sessions[0]])
		assert.True(t, items[0].Until(t, fakequeue.Stopped).Force)
		items[2].Until(t, fakequeue.Streaming)

		// One sandbox dies while there is no worker, and one lives through it.
		l.kill(l.runtime)
		l.until("it is seen to stop", func() bool { return l.status().Runtime.Status == "Stopped" })
		l.kill(l.sandboxes()[sessions[1]])
		require.NoError(t, l.engine.ContainerStart(t.Context(), l.runtime, container.StartOptions{}))
		items[1].Until(t, fakequeue.Stopped)
		items[3].Until(t, fakequeue.Streaming)
		assert.Equal(t, "ready", l.status().Status)
		assert.False(t, items[2].Seen().Stopped)
		assert.Len(t, l.sandboxes(), 2)

		require.NoError(t, l.engine.ContainerStop(t.Context(), l.runtime, container.StopOptions{}))
		assert.Zero(t, l.inspect(l.runtime).State.ExitCode)
		assert.True(t, items[2].Seen().Stopped)
		assert.Empty(t, l.sandboxes())
	})

	t.Run("wrong key", func(t *testing.T) {
		l := newLocal(t, binary, "<environment-key>", "wrong-9917")
		_, err := l.CreateTool(t.Context())
		require.NoError(t, err)
		_, err = l.create()
		require.ErrorContains(t, err, "the work queue refused the worker with status 401 (invalid key [redacted])")
		assert.Equal(t, "failed", l.status().Status)
		assert.NotContains(t, l.said()+l.read("environment.yaml"), "wrong-9917")
	})

	t.Run("an image whose user is not root", func(t *testing.T) {
		name := "localhost:1/galley-test:" + rand.Text()
		l := newLocal(t, binary, "<tool-image>", name)
		l.commit(name, "USER 1234")
		l.up()
		item := l.queue.Add(fakequeue.Work{Session: newSession(), Command: "touch a /mnt/memory/b && id -u"})
		assert.Equal(t, "1234", strings.TrimSpace(item.Until(t, fakequeue.Stopped).Result))
		require.Contains(t, l.volumes(), l.runtime+"-bin")
		require.NoError(t, withWorkspaces(l.Project).Delete(t.Context(), func(what string) error {
			assert.Contains(t, what, "with its sessions' workspaces")
			return nil
		}))
		assert.Empty(t, l.volumes())
	})

	t.Run("the user's own image is not deleted", func(t *testing.T) {
		name := "localhost:1/galley-test:" + rand.Text()
		l := newLocal(t, binary, `id: ""`, "id: "+name)
		l.commit(name, "USER 1234")
		require.NoError(t, l.DeleteTool(t.Context(), yes))
		_, err := l.engine.ImageInspect(t.Context(), name)
		require.NoError(t, err)
	})

	t.Run("mistakes are mended in place", func(t *testing.T) {
		l := newLocal(t, ".agentkit/sandbox.yaml", "<tool-image>", testenv.Busybox, `network: ""`, "network: absent")
		mend := func(old, mended string) {
			l.write("sandbox.yaml", strings.Replace(l.read("sandbox.yaml"), old, mended, 1))
		}
		_, err := l.CreateTool(t.Context())
		require.ErrorContains(t, err, "has no /bin/bash")
		mend(testenv.Busybox, testenv.Debian)
		_, err = l.CreateTool(t.Context())
		require.NoError(t, err)

		mend("base_url: ", "base_url: http://localhost:1 # ")
		_, err = l.create()
		require.ErrorContains(t, err, "localhost is the container itself")
		mend("http://localhost:1 # ", "")
		_, err = l.create()
		require.ErrorContains(t, err, "sandbox.yaml is not a Linux program: build one with")
		mend("binary: .agentkit/sandbox.yaml", "binary: "+binary)
		failed, err := l.create()
		require.ErrorContains(t, err, "network absent not found")
		mend("network: absent", `network: ""`)
		assert.Equal(t, failed.Runtime.Name, l.mustCreate().Runtime.ID)
	})
}

// commit makes an image from the Debian one, for the length of the test.
func (l *local) commit(name, change string) {
	c, err := l.engine.ContainerCreate(l.t.Context(), &container.Config{Image: testenv.Debian}, nil, nil, nil, "")
	require.NoError(l.t, err)
	_, err = l.engine.ContainerCommit(l.t.Context(), c.ID, container.CommitOptions{Reference: name, Changes: []string{change}})
	require.NoError(l.t, errors.Join(err, l.engine.ContainerRemove(l.t.Context(), c.ID, container.RemoveOptions{})))
	l.t.Cleanup(func() {
		_, err := l.engine.ImageRemove(context.Background(), name, image.RemoveOptions{})
		assert.NoError(l.t, err)
	})
}
