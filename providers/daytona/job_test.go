package daytona_test

import (
	"context"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/cloudtest"
	"github.com/galley/galley/testdata/testenv"
)

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func TestJobs(t *testing.T) {
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			a := newAccount(t, cloudtest.Docker(t))
			sb, _ := a.Start(t, plan.Plan{Source: plan.Source{Image: image}})

			t.Run("nothing of the job shows in the process", func(t *testing.T) {
				assert.Equal(t, "interrupted\n", cloudtest.Sh(t, sb, `trap 'echo interrupted' INT; kill -INT $$; :`))
				assert.Equal(t, "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin 0022\n",
					cloudtest.Sh(t, sb, `echo $PATH $GALLEY_CARRIER $(umask)`))
			})

			t.Run("clearing /tmp loses no output", func(t *testing.T) {
				assert.Equal(t, "before\nafter\n", cloudtest.Sh(t, sb, "echo before; rm -rf /tmp && mkdir -m 1777 /tmp; echo after"))
			})

			t.Run("endless output waits for its reader, and does not fill the disk", func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				used := ""
				_, err := sb.Exec(ctx, providers.Command{Script: "yes", Stdout: writerFunc(func([]byte) {
					if used == "" {
						used = cloudtest.Sh(t, sb, "sleep 1; du -sk /var/lib/galley-jobs | cut -f1")
						cancel()
					}
				})})
				require.ErrorIs(t, err, context.Canceled)
				kib, err := strconv.Atoi(strings.TrimSpace(used))
				require.NoError(t, err)
				assert.Less(t, kib, 8<<10)
			})

			t.Run("input that never comes does not outlast the context", func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
				defer cancel()
				never, w := io.Pipe()
				defer w.Close()
				require.ErrorIs(t, sb.Upload(ctx, never), context.DeadlineExceeded)
			})

			t.Run("input, and earlier commands' output, are not left in files", func(t *testing.T) {
				_, err := sb.Exec(t.Context(), providers.Command{
					Script: "echo $KEY", Env: map[string]string{"KEY": "env-secret"}, Stdout: io.Discard,
				})
				require.NoError(t, err)
				assert.Empty(t, cloudtest.Sh(t, sb, "cd /var/lib/galley-jobs && ! grep -rl env-secret ."))
			})
		})
	}
}

func TestARestartIsNoExitStatus(t *testing.T) {
	t.Parallel()
	a := newAccount(t, cloudtest.Docker(t))
	busy, _ := a.Start(t, plan.Plan{})
	restart := sync.OnceFunc(func() { cloudtest.Restart(a.Service.Find(busy.ID())) })
	_, err := busy.Exec(t.Context(), providers.Command{Script: "echo started; sleep 600", Stdout: writerFunc(func([]byte) { restart() })})
	cloudtest.RequireFault(t, err, plan.FaultSandboxLost, true, "was restarted")

	idle, _ := a.Start(t, plan.Plan{Source: plan.Source{Image: testenv.Debian}})
	exit, err := idle.Exec(t.Context(), providers.Command{Script: "kill -9 0"})
	require.NoError(t, err)
	assert.Equal(t, 137, exit.Code, "a command that kills itself")
	cloudtest.Restart(a.Service.Find(idle.ID()))
	cloudtest.RequireFault(t, idle.(providers.Witness).Disturbed(t.Context()), plan.FaultSandboxLost, true, "was restarted")
}

func TestWhatACommandBreaksIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	a := newAccount(t, cloudtest.Docker(t))
	for _, tool := range []string{"sh", "base64"} {
		sb, _ := a.Start(t, plan.Plan{Source: plan.Source{Image: testenv.Debian}})
		_, _ = sb.Exec(t.Context(), providers.Command{Script: "rm -f {,/usr}/bin/" + tool}) // which may be the first to notice
		_, err := sb.Exec(t.Context(), providers.Command{Script: ":"})
		cloudtest.RequireFault(t, err, plan.FaultSandboxBroken, false, tool)
	}
}
