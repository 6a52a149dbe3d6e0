package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/testenv"
)

func TestATerminalShowsLiveProgress(t *testing.T) {
	t.Parallel()
	for _, noColor := range []string{"", "1"} {
		release := filepath.Join(t.TempDir(), "release")
		cmd := newJob(t, "host_process", map[string]testenv.Task{
			"quick": {Test: `printf '\033]0;title\007'; exit`},
			"slow":  {Solve: "until [ -e " + release + " ]; do sleep 0.1; done"},
		}).command()
		screen, terminal, err := pty.Open()
		require.NoError(t, err)
		defer screen.Close()
		require.NoError(t, pty.Setsize(screen, &pty.Winsize{Rows: 24, Cols: 100}))
		cmd.Stdout, cmd.Stderr, cmd.Env = terminal, terminal, append(os.Environ(), "TERM=xterm", "NO_COLOR="+noColor)
		p := begin(t, cmd)
		require.NoError(t, terminal.Close())
		go func() { _, _ = io.Copy(p, screen) }()

		p.await(t, "1/2: 0 passed, 0 failed, 1 error, 1 running, about ", 1)
		p.await(t, "slow: agent", 3) // redrawn in place
		require.NoError(t, os.WriteFile(release, nil, 0o644))
		assert.Equal(t, 1, p.wait())
		p.await(t, "--reuse", 1)
		assert.Contains(t, p.String(), "[2/2] slow: ")
		assert.NotContains(t, p.String(), "\x1b]0;title", "what a task prints stays text")
		assert.Equal(t, noColor == "", regexp.MustCompile(`\x1b\[[0-9;]*m`).MatchString(p.String()))
	}
}
