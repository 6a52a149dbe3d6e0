package relay

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/galley/galley/providers/internal/shell"
)

// host runs the real script and program on this machine, so that a test can be their client.
type host struct {
	// dir is the last of the folders, and the only one that exists.
	dir string
	// prelude runs before the script, and emulator runs the program.
	prelude, emulator string

	mu     sync.Mutex
	latest *os.Process
	byTag  map[string]*os.Process
}

func (h *host) run(ctx context.Context, p shell.Process) (int, error) {
	script := strings.NewReplacer(
		folders, h.dir+"/missing "+h.dir,
		`&& "$file")`, "&& "+h.emulator+` "$file")`,
		`exec "$galley_file"`, "exec "+h.emulator+` "$galley_file"`,
	).Replace(p.Argv[2])
	cmd := exec.Command("/bin/sh", "-c", h.prelude+"\n"+script)
	cmd.Stdout, cmd.Stderr = p.Stdout, p.Stderr
	cmd.Dir = p.Dir
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, err
	}
	if p.Live {
		h.mu.Lock()
		h.latest, h.byTag[p.Tag] = cmd.Process, cmd.Process
		h.mu.Unlock()
		go func() {
			defer input.Close()
			_, _ = io.Copy(input, p.Stdin)
		}()
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // the status tells enough
	}()
	select {
	case <-ended:
		return cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (h *host) kill(_ context.Context, tag, _ string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	_ = h.byTag[tag].Kill() // it may have ended
	return nil
}

func (h *host) signal(s syscall.Signal) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest.Signal(s)
}

func (h *host) listen(t *testing.T) (net.Listener, error) {
	h.dir, h.byTag = t.TempDir(), map[string]*os.Process{}
	l, err := Listen(t.Context(), Sandbox{Run: h.run, Kill: h.kill})
	files, _ := os.ReadDir(h.dir)
	assert.Empty(t, files, "the program's file was left")
	if err == nil {
		t.Cleanup(func() { assert.NoError(t, l.Close()) })
	}
	return l, err
}
