package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/shell"
	"github.com/galley/galley/testdata/testenv"
)

// hostChannels counts the processes that it has the host start.
type hostChannels struct {
	*Channels
	host   *host
	starts atomic.Int64
}

func newHostChannels(t *testing.T, h *host) *hostChannels {
	h.dir, h.byTag = t.TempDir(), map[string]*os.Process{}
	c := &hostChannels{host: h}
	c.Channels = NewChannels(Sandbox{Run: func(ctx context.Context, p shell.Process) (int, error) {
		c.starts.Add(1)
		return h.run(ctx, p)
	}}, "")
	c.AgentIsRoot() // the host has no users
	t.Cleanup(c.Close)
	return c
}

func script(text string, input io.Reader, output io.Writer) shell.Process {
	return shell.Process{Argv: []string{"/bin/sh", "-c", text}, Dir: "/", Stdin: input, Stdout: output, Stderr: output}
}

func (c *hostChannels) sh(t *testing.T, text string, input io.Reader) string {
	t.Helper()
	var out bytes.Buffer
	status, err := c.Run(t.Context(), script(text, input, &out))
	require.NoError(t, err)
	require.Zero(t, status, out.String())
	return out.String()
}

func TestChannelProgram(t *testing.T) {
	for _, cpu := range []string{runtime.GOARCH, "emulated arm64"} {
		t.Run(cpu, func(t *testing.T) {
			h := &host{}
			if cpu != runtime.GOARCH {
				h.prelude, h.emulator = "uname() { echo aarch64; }", testenv.Need(t, "GALLEY_TEST_QEMU_ARM64", "qemu-aarch64")
			}
			h.prelude += "\nexport WORD=word; echo a greeting"
			c := newHostChannels(t, h)

			var stdout, stderr bytes.Buffer
			status, err := c.Run(t.Context(), shell.Process{
				Argv: []string{"/bin/sh", "-c", `pwd; echo "$WORD $1" >&2; exit 7`, "sh", "an argument"}, Dir: h.dir, Stdout: &stdout, Stderr: &stderr,
			})
			require.NoError(t, err)
			assert.Equal(t, []any{7, h.dir + "\n", "word an argument\n"}, []any{status, stdout.String(), stderr.String()})
			assert.Equal(t, "/\n", c.sh(t, "pwd; cat", nil))

			input := make([]byte, maxOrder-100)
			rand.Read(input)
			assert.True(t, c.sh(t, "cat", bytes.NewReader(input)) == string(input)) //nolint:testifylint // Equal would print it all
			assert.Equal(t, "unread\n", c.sh(t, "echo unread", bytes.NewReader(input)))

			status, err = c.Run(t.Context(), script("kill -9 0", nil, io.Discard))
			require.NoError(t, err)
			assert.Equal(t, 137, status)

			ctx, hangUp := context.WithCancel(t.Context())
			_, err = c.Run(ctx, script("yes", nil, writerFunc(hangUp)))
			require.ErrorIs(t, err, context.Canceled)
			assert.Equal(t, "its own\n", c.sh(t, "echo its own", nil))

			const descriptors = "cat; echo /proc/$PPID/fd/* /proc/self/fd/*" // the input ends once the program has closed its spare ends
			before := c.sh(t, descriptors, nil)
			for range 50 {
				c.sh(t, ":", nil)
			}
			assert.Equal(t, before, c.sh(t, descriptors, nil))
			assert.EqualValues(t, 1, c.starts.Load())
			files, _ := os.ReadDir(h.dir)
			assert.Empty(t, files, "the program's file was left")

			c.Close()
			require.Eventually(t, func() bool { return h.signal(0) != nil }, time.Minute, 10*time.Millisecond)
		})
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestTheProviderStartsWhatAChannelCannot(t *testing.T) {
	c := newHostChannels(t, &host{})
	c.sh(t, ":", nil)
	for name, run := range map[string]func(){
		"long input":       func() { c.sh(t, ":", strings.NewReader(strings.Repeat("x", maxOrder))) },
		"input on its way": func() { c.sh(t, ":", io.MultiReader()) },
		"a second at once": func() {
			_, err := c.Run(t.Context(), script("printf .", nil, writerFunc(func() { c.sh(t, ":", nil) })))
			require.NoError(t, err)
		},
	} {
		before := c.starts.Load()
		run()
		assert.Equal(t, before+1, c.starts.Load(), name)
	}

	missing := script("echo the provider says why", nil, io.Discard)
	missing.Argv[0] = "/no/such/shell" // which the host replaces
	status, err := c.Run(t.Context(), missing)
	require.NoError(t, err)
	assert.Zero(t, status)
}

func TestAChannelThatHasCarriedMuchIsReplaced(t *testing.T) {
	c := newHostChannels(t, &host{})
	assert.Len(t, c.sh(t, "head -c 17000000 /dev/zero", nil), 17_000_000)
	assert.Equal(t, "next\n", c.sh(t, "echo next", nil))
	assert.EqualValues(t, 2, c.starts.Load())
}

func TestAStoppedChannelIsWoken(t *testing.T) {
	t.Parallel()
	c := newHostChannels(t, &host{})
	c.sh(t, ":", nil)
	require.NoError(t, c.host.signal(syscall.SIGSTOP))
	assert.Equal(t, "woken\n", c.sh(t, "echo woken", nil))
}

func TestASilentOrLostChannel(t *testing.T) {
	const cont, kill = "kill -CONT 42; echo sent", "kill -KILL 42; echo sent"
	opening := header{kind: kindOpen}.append(nil)
	for name, c := range map[string]struct {
		// program goes on from when it is ready. killed is closed when galley has killed it.
		program func(ctx context.Context, p shell.Process, killed <-chan struct{}) (int, error)
		// said is what a signal's shell prints.
		said    string
		want    plan.FaultKind
		signals []string
	}{
		"the connection is dead": {
			func(ctx context.Context, _ shell.Process, _ <-chan struct{}) (int, error) {
				<-ctx.Done()
				return 0, ctx.Err()
			}, "sent\n", plan.FaultProvider, []string{cont, cont, kill},
		},
		"a command has stopped it, and broken the shell": {
			func(ctx context.Context, _ shell.Process, _ <-chan struct{}) (int, error) {
				<-ctx.Done()
				return 0, ctx.Err()
			}, "", plan.FaultSandboxBroken, []string{cont},
		},
		"its frames come only after galley has killed it": {
			func(_ context.Context, p shell.Process, killed <-chan struct{}) (int, error) {
				<-killed
				_, err := p.Stdout.Write(opening)
				return killedStatus, err
			}, "sent\n", plan.FaultProvider, []string{cont, cont, kill},
		},
		"its streams are cut before the opening has come": {
			func(context.Context, shell.Process, <-chan struct{}) (int, error) {
				time.Sleep(time.Second)
				return endedStatus, nil
			}, "", plan.FaultProvider, nil,
		},
		"its streams are cut under the process": {
			func(_ context.Context, p shell.Process, _ <-chan struct{}) (int, error) {
				time.Sleep(time.Second)
				_, _ = p.Stdout.Write(opening)
				time.Sleep(wakeTime + time.Second)
				return endedStatus, nil
			}, "sent\n", plan.FaultProvider, []string{cont},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var started []string
				killed := make(chan struct{})
				channels := NewChannels(Sandbox{Run: func(ctx context.Context, p shell.Process) (int, error) {
					if p.Live {
						_, _ = p.Stdout.Write(header{kindReady, channelMark, 42}.append(nil))
						return c.program(ctx, p, killed)
					}
					if started = append(started, p.Argv[2]); p.Argv[2] == kill {
						close(killed)
					}
					_, err := io.WriteString(p.Stdout, c.said)
					return 0, err
				}}, "")
				_, err := channels.Run(t.Context(), script("echo perhaps", nil, io.Discard))
				require.Error(t, err)
				fault := plan.AsFault(err, "")
				assert.Equal(t, c.want, fault.Kind)
				assert.Equal(t, c.want == plan.FaultProvider, fault.Transient)
				assert.Equal(t, c.signals, started, "the process is not started another way")
			})
		})
	}
}
