package providertest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/galley/galley/providers"
)

func everyByte() []byte {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return all
}

func (s suite) commands(t *testing.T) {
	sb := s.start(t, s.spec())
	long := strings.Repeat("x", 200_000)
	awkward := "a b\n'c' \"$d\" `e` \\ é\n"

	for name, c := range map[string]struct {
		cmd  providers.Command
		want string
	}{
		"one ordered stream": {providers.Command{Script: "echo 1; echo 2 >&2; echo 3; printf 4 >&2"}, "1\n2\n3\n4"},
		"heredoc":            {providers.Command{Script: "cat <<'END'\n" + awkward + "END"}, awkward},
		"bare cat":           {providers.Command{Script: "cat\necho after"}, "after\n"},
		"long command":       {providers.Command{Script: "printf %s " + long + " | wc -c | tr -d ' '"}, "200000\n"},
		"no arguments":       {providers.Command{Script: "# a comment\necho $#"}, "0\n"},
		"variables":          {providers.Command{Script: `printf %s "$V"`, Env: map[string]string{"V": awkward}}, awkward},
		"directory":          {providers.Command{Script: "pwd", Dir: "/tmp"}, sb.Path("/tmp") + "\n"},
		"input":              {providers.Command{Script: "cat", Stdin: bytes.NewReader(everyByte())}, string(everyByte())},
		"unread input":       {providers.Command{Script: "echo ok", Stdin: strings.NewReader(long)}, "ok\n"},
		"bytes":              {providers.Command{Script: `printf 'a\377\000b\036'`}, "a\xff\x00b\x1e"},
		"much output":        {providers.Command{Script: "yes | head -c 3000000"}, strings.Repeat("y\n", 1_500_000)},
	} {
		t.Run(name, func(t *testing.T) {
			got := output(t, sb, c.cmd)
			require.Len(t, []byte(got), len(c.want))
			assert.Equal(t, c.want, got)
		})
	}

	t.Run("separate streams and a status", func(t *testing.T) {
		var stdout, stderr bytes.Buffer
		exit, err := sb.Exec(t.Context(), providers.Command{
			Script: "printf out; printf err >&2; exit 137", Stdout: &stdout, Stderr: &stderr,
		})
		require.NoError(t, err)
		assert.Equal(t, providers.Exit{Code: 137}, exit, "a plain 137 is no out-of-memory kill")
		assert.Equal(t, []string{"out", "err"}, []string{stdout.String(), stderr.String()})
	})

	t.Run("a command that kills its own process group", func(t *testing.T) {
		exit, err := sb.Exec(t.Context(), providers.Command{Script: "kill -9 0"})
		require.NoError(t, err)
		assert.Equal(t, providers.Exit{Code: 137}, exit)
		assert.Equal(t, "alive\n", sh(t, sb, "echo alive"))
	})

	t.Run("a missing directory is named", func(t *testing.T) {
		var out bytes.Buffer
		exit, err := sb.Exec(t.Context(), providers.Command{Script: "echo ran", Dir: "/no/such/dir", Stdout: &out})
		require.NoError(t, err)
		assert.NotZero(t, exit.Code)
		assert.Contains(t, out.String(), "/no/such/dir")
		assert.NotContains(t, out.String(), "ran\n")
	})

	t.Run("no secret in an argument list", func(t *testing.T) {
		out := output(t, sb, providers.Command{
			Script: "cat /proc/[0-9]*/cmdline 2>/dev/null || ps ax; : script-secret-4821",
			Env:    map[string]string{"KEY": "env-secret-4821"},
		})
		assert.Contains(t, out, "sh")
		assert.NotContains(t, out, "secret-4821")
	})

	t.Run("variables that a shell cannot name", func(t *testing.T) {
		var out bytes.Buffer
		_, err := sb.Exec(t.Context(), providers.Command{
			Script: "printenv with-dash a.b; env | grep -c ^GALLEY_VALUE; " +
				"if [ -e /proc/self ]; then cat /proc/[0-9]*/cmdline 2>/dev/null; else ps ax; fi | grep -ac 'secret-48[2]1'",
			Env: map[string]string{"with-dash": awkward + "${HOME} secret-4821", "a.b": ""}, Stdout: &out,
		})
		if err != nil && sh(t, sb, `command -v bash >/dev/null && env -S true 2>/dev/null || echo lacking`) != "" {
			require.ErrorContains(t, err, "with-dash", "an image that cannot pass one on must say so")
			return
		}
		require.NoError(t, err)
		assert.Equal(t, awkward+"${HOME} secret-4821\n\n0\n0\n", out.String())
	})

	t.Run("a writer's error ends the command", func(t *testing.T) {
		_, err := sb.Exec(t.Context(), providers.Command{Script: "yes", Stdout: fullDisk{}})
		require.ErrorIs(t, err, errFull)
		requireProcesses(t, sb, false)
	})

	t.Run("several at once", func(t *testing.T) {
		var group errgroup.Group
		outputs := make([]bytes.Buffer, 4)
		for i := range outputs {
			group.Go(func() error {
				_, err := sb.Exec(t.Context(), providers.Command{Script: fmt.Sprint("printf ", i), Stdout: &outputs[i]})
				return err
			})
		}
		require.NoError(t, group.Wait())
		for i := range outputs {
			assert.Equal(t, fmt.Sprint(i), outputs[i].String())
		}
	})
}

var errFull = errors.New("full")

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }
