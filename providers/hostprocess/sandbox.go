package hostprocess

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/shell"
)

// sandboxMarker is the variable by which a sandbox's processes are found, even after galley's death.
const sandboxMarker = "GALLEY_SANDBOX"

// Folders inside each sandbox's own.
const (
	home       = "/home"
	temp       = "/tmp"
	defaultDir = "/work"
)

type sandbox struct {
	provider provider
	id, root string
	shell    shell.Shell
}

func newSandbox(p provider, id string, pl plan.Plan) *sandbox {
	s := &sandbox{provider: p, id: id, root: filepath.Join(p.dir, id)}
	program, err := exec.LookPath("bash")
	if err != nil {
		program = "/bin/sh"
	}
	s.shell = shell.Shell{
		Run: s.run, Program: program, Root: s.root, Dir: cmp.Or(pl.Dir(), defaultDir), Env: pl.Env,
		Kill: func(ctx context.Context, tag, _ string) error { return kill(ctx, shell.Marker+"="+tag) },
	}
	return s
}

func (s *sandbox) ID() string { return s.id }

func (s *sandbox) Path(name string) string { return filepath.Join(s.root, path.Clean("/"+name)) }

func (s *sandbox) Exec(ctx context.Context, cmd providers.Command) (providers.Exit, error) {
	return s.shell.Exec(ctx, cmd)
}

func (s *sandbox) Processes(ctx context.Context) (int, error) {
	return count(ctx, sandboxMarker+"="+s.id)
}

func (s *sandbox) Kill(ctx context.Context) error { return kill(ctx, sandboxMarker+"="+s.id) }

func (s *sandbox) Close(ctx context.Context) error { return s.provider.Remove(ctx, s.id) }

func (s *sandbox) alive() error {
	if _, err := os.Stat(s.root); err != nil {
		return plan.Transientf(plan.FaultSandboxLost, "the sandbox's folder %s is gone", s.root)
	}
	return nil
}

// inherited are the host's variables that commands get: what finds tools and reaches the network, and no credential.
var inherited = []string{
	"PATH", "LANG", "LC_ALL", "TZ", "USER", "LOGNAME", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

// run is a [shell.Runner].
func (s *sandbox) run(ctx context.Context, p shell.Process) (int, error) {
	if err := s.alive(); err != nil {
		return 0, err
	}
	cmd := exec.Command(p.Argv[0], p.Argv[1:]...)
	cmd.Dir = s.root
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(inherited, name)
	})
	cmd.Env = append(cmd.Env, "HOME="+s.Path(home), "TMPDIR="+s.Path(temp), sandboxMarker+"="+s.id)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal's Ctrl-C, and from galley's session
	var streams gate
	defer streams.shut()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, streams.to(p.Stdout), streams.to(p.Stderr)
	if err := start(cmd); err != nil {
		return 0, plan.Transientf(plan.FaultProvider, "starting a shell: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // the status is read below
	}()
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-exited:
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// gate discards what a process writes after its caller has gone.
type gate struct {
	mu     sync.Mutex
	isShut bool
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isShut = true
}

func (g *gate) to(w io.Writer) io.Writer { return gated{g, w} }

type gated struct {
	*gate
	w io.Writer
}

func (g gated) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isShut {
		return len(p), nil
	}
	return g.w.Write(p)
}
