package providertest

import (
	"bytes"
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers"
)

// stubborn starts processes that ignore signals, leave the session and clear their environment.
const stubborn = `trap '' TERM HUP INT
command -v setsid >/dev/null && (setsid sleep 600 >/dev/null 2>&1 &)
(env -i sleep 600 &)
nohup sleep 600 >/dev/null 2>&1 &
`

func (s suite) processes(t *testing.T) {
	sb := s.start(t, s.spec())
	requireProcesses(t, sb, false)

	t.Run("a cancelled command is killed with all that it started", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		out := &cancelOn{text: "started\n", cancel: cancel}
		_, err := sb.Exec(ctx, providers.Command{Script: stubborn + "echo started; sleep 600", Stdout: out})
		require.ErrorIs(t, err, context.Canceled)
		assert.Contains(t, out.seen.String(), "started\n")
		requireProcesses(t, sb, false)
	})

	t.Run("a background process neither holds its command nor dies with it", func(t *testing.T) {
		assert.Equal(t, "up\n", sh(t, sb, `(
			while [ ! -e go ]; do sleep 0.1; done
			for i in 1 2 3; do echo "more output" || exit; echo "more errors" >&2 || exit; sleep 0.1; done
			touch survived; sleep 600
		) & echo up`))

		ctx, cancel := context.WithCancel(t.Context())
		_, err := sb.Exec(ctx, providers.Command{Script: "echo started; sleep 600", Stdout: &cancelOn{text: "started", cancel: cancel}})
		require.ErrorIs(t, err, context.Canceled)

		sh(t, sb, "touch go; until [ -e survived ]; do sleep 0.1; done")
		requireProcesses(t, sb, true)
	})

	t.Run("Kill ends them all and spares the sandbox", func(t *testing.T) {
		sh(t, sb, stubborn)
		require.NoError(t, sb.Kill(t.Context()))
		requireProcesses(t, sb, false)
		assert.Equal(t, "alive\n", sh(t, sb, "echo alive"))
	})
}

func requireProcesses(t *testing.T, sb providers.Sandbox, some bool) {
	t.Helper()
	n, err := sb.Processes(t.Context())
	require.NoError(t, err)
	require.Equal(t, some, n > 0, "%d processes", n)
}

// cancelOn cancels a command once it has printed text.
type cancelOn struct {
	text   string
	cancel func()
	seen   bytes.Buffer
	once   sync.Once
}

func (c *cancelOn) Write(p []byte) (int, error) {
	if c.seen.Write(p); bytes.Contains(c.seen.Bytes(), []byte(c.text)) {
		c.once.Do(c.cancel)
	}
	return len(p), nil
}
