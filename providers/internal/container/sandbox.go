// Package container makes a [providers.Sandbox] of a running Linux container, for every driver that has one.
// The image needs /bin/sh and the usual small tools, and tar unless the driver is a [Copier].
package container

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"path"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/relay"
	"github.com/galley/galley/providers/internal/shell"
)

// Container is what a driver supplies.
type Container interface {
	ID() string
	// Run is a [shell.Runner]. If the container has stopped or vanished, its error is a fault that says why.
	Run(ctx context.Context, p shell.Process) (int, error)
	// Delete removes the container. One that is gone already is no error.
	Delete(ctx context.Context) error
}

// Copier is a container that moves archives by itself, as [providers.Sandbox] describes.
type Copier interface {
	Upload(ctx context.Context, archive io.Reader) error
	Download(ctx context.Context, path string, archive io.Writer) error
}

// KeepAlive is the main command for a container. As process 1 it reaps orphans, and no signal from inside ends it.
func KeepAlive() []string {
	return []string{"/bin/sh", "-c", systemTools + "while :; do sleep " + forever + " & wait; done"}
}

const forever = "2147483647"

// Carrier is the variable that marks a process of the driver's own, which is not counted or killed with the commands'.
const Carrier = "GALLEY_CARRIER"

// systemTools starts a script that runs as root, which must not find its tools in a folder that an agent can write to.
const systemTools = "PATH=/usr/bin:/bin:$PATH; "

// plainTar starts one that runs tar, which must not take options from the image's or the plan's variables.
const plainTar = systemTools + "unset TAR_OPTIONS; "

//go:embed processes.sh
var processesScript string

// choreTime bounds the image's tar on a small archive, and the killing of a chore.
const choreTime = 20 * time.Second

// Sandbox implements [providers.Sandbox] and [providers.Listener].
type Sandbox struct {
	container Container
	shell     shell.Shell
	// channels may be nil.
	channels *relay.Channels
	// agentIsRoot is true if the plan's user is, and so could replace any of the image's tools.
	agentIsRoot bool
	// spared are the sessions that were there before the first command.
	spared string
	// brand is the bit that commands set in their coredump_filter, or 0. processes.sh says why.
	brand int64
	// DiskAtStart is as [Sandbox.Disk] would have found it when the sandbox was opened.
	DiskAtStart Disk
	// HasCarriers is set by a driver that uses [Carrier]. Elsewhere that variable hides nothing.
	HasCarriers bool
	// Mounts are the paths that no upload may change: those of the plan's mounts, and any that the driver adds.
	Mounts []string
}

// ID implements [providers.Sandbox].
func (s *Sandbox) ID() string { return s.container.ID() }

// Path implements [providers.Sandbox].
func (s *Sandbox) Path(path string) string { return path }

// start is a [shell.Runner] that goes through the channels, if there are any.
func (s *Sandbox) start(ctx context.Context, p shell.Process) (int, error) {
	if s.channels != nil {
		return s.channels.Run(ctx, p)
	}
	return s.container.Run(ctx, p)
}

// Exec implements [providers.Sandbox].
func (s *Sandbox) Exec(ctx context.Context, cmd providers.Command) (providers.Exit, error) {
	if cmd.Chore && s.channels != nil && len(cmd.Script) < longestChore {
		if exit, done, err := s.chore(ctx, cmd); done {
			return exit, err
		}
	}
	return s.shell.Exec(ctx, cmd)
}

// longestChore is well within what Linux and Modal allow an argument.
const longestChore = 32 << 10

// chore spares a command the wrapper, which costs several times what a short script does. It is not done if it
// was cut short, or its status could mean that its shell never started.
func (s *Sandbox) chore(ctx context.Context, cmd providers.Command) (_ providers.Exit, done bool, _ error) {
	tag := rand.Text()
	var out boundedBuffer
	code, err := s.start(ctx, shell.Process{
		Argv: []string{"/bin/sh", "-c", fmt.Sprintf("%s=%s exec /bin/sh -c %s 2>&1", shell.Marker, tag, shellescape.Quote(cmd.Script))},
		User: providers.Root, Dir: "/", Stdout: &out, Stderr: io.Discard,
	})
	if err == nil && code <= 125 {
		_, err := io.WriteString(cmp.Or(cmd.Stdout, io.Discard), out.String())
		return providers.Exit{Code: code}, true, err
	}
	// What it began must not go on beside a second run, or past ctx.
	killing, cancel := context.WithTimeout(context.WithoutCancel(ctx), choreTime)
	defer cancel()
	err = s.killCommand(killing, tag, providers.Root)
	return providers.Exit{}, err != nil, err
}

// RunAsRoot is a [shell.Runner] for a driver's own short processes.
func (s *Sandbox) RunAsRoot(ctx context.Context, p shell.Process) (int, error) {
	p.User = providers.Root
	return s.start(ctx, p)
}

// Close implements [providers.Sandbox].
func (s *Sandbox) Close(ctx context.Context) error {
	s.channels.Close()
	return s.container.Delete(ctx)
}

// Listen implements [providers.Listener].
func (s *Sandbox) Listen(ctx context.Context) (net.Listener, error) {
	return relay.Listen(ctx, relay.Sandbox{Run: s.container.Run, Kill: s.killCommand})
}

// Processes implements [providers.Sandbox].
func (s *Sandbox) Processes(ctx context.Context) (int, error) {
	out, err := s.scan(ctx, providers.Root, "", "count")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(out))
}

// Kill implements [providers.Sandbox].
func (s *Sandbox) Kill(ctx context.Context) error {
	_, err := s.scan(ctx, providers.Root, "", "kill_all of_any_command")
	return err
}

// killCommand runs as the command's user: in a container, even root cannot read another user's environment.
func (s *Sandbox) killCommand(ctx context.Context, tag, user string) error {
	_, err := s.scan(ctx, user, tag, "kill_all of_one_command")
	return err
}

func (s *Sandbox) scan(ctx context.Context, user, tag, call string) (string, error) {
	carrier := ""
	if s.HasCarriers {
		carrier = Carrier + "="
	}
	return s.housekeep(ctx, user, systemTools+fmt.Sprintf("marker=%s=%s carrier=%s channels=%s spared=%s brand=%d\n%s\n%s",
		shell.Marker, tag, carrier, shellescape.Quote(s.channels.Pids()), shellescape.Quote(s.spared), s.brand, processesScript, call))
}

// housekeep runs a short script of our own, with no wrapper and so with no process but its shell.
func (s *Sandbox) housekeep(ctx context.Context, user, script string) (string, error) {
	var stdout boundedBuffer
	_, err := s.run(ctx, shell.Process{User: user, Dir: "/", Stdout: &stdout}, script)
	return stdout.String(), err
}

func (s *Sandbox) run(ctx context.Context, p shell.Process, script string) (int, error) {
	var stderr boundedBuffer
	p.Argv, p.Stderr = []string{"/bin/sh", "-c", script}, &stderr
	code, err := s.start(ctx, p)
	if err == nil && code != 0 {
		said := stderr.String()
		if stdout, ok := p.Stdout.(*boundedBuffer); ok && said == "" {
			said = stdout.String() // where Docker says that it could not start the process
		}
		err = fmt.Errorf("exit status %d: %.500s", code, strings.TrimSpace(said))
	}
	return code, err
}

// Upload implements [providers.Sandbox].
func (s *Sandbox) Upload(ctx context.Context, archive io.Reader) error {
	if len(s.Mounts) > 0 {
		return s.uploadBesideMounts(ctx, archive)
	}
	return s.upload(ctx, archive)
}

func (s *Sandbox) upload(ctx context.Context, archive io.Reader) error {
	archive, small, err := s.peekSmall(ctx, archive)
	if err != nil {
		return err
	}
	if copier, ok := s.container.(Copier); ok {
		if s.unpackSmall(ctx, small) {
			return nil
		}
		return copier.Upload(ctx, archive)
	}
	unpack := shell.Process{User: providers.Root, Dir: "/", Stdin: archive, Stdout: io.Discard}
	if _, err := s.run(ctx, unpack, plainTar+"tar -xpf - -C /"); err != nil {
		return fmt.Errorf("unpacking files: %w", err)
	}
	return nil
}

// Download implements [providers.Sandbox].
func (s *Sandbox) Download(ctx context.Context, file string, archive io.Writer) error {
	if copier, ok := s.container.(Copier); ok {
		if small, ok := s.packSmall(ctx, file); ok {
			_, err := archive.Write(small)
			return err
		}
		return copier.Download(ctx, file, archive)
	}
	const missing = 66
	// GNU tar exits 1 if a file grew while it was read, as a live log does.
	script := fmt.Sprintf(`[ -e %[1]s ] || [ -h %[1]s ] || exit %[2]d; tar -cf - -C %[3]s -- %[4]s || [ $? = 1 ]`,
		shellescape.Quote(file), missing, shellescape.Quote(path.Dir(file)), shellescape.Quote(path.Base(file)))
	code, err := s.run(ctx, shell.Process{User: providers.Root, Dir: "/", Stdout: archive}, plainTar+script)
	if code == missing {
		err = fs.ErrNotExist
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// maxOutput is more than any of our scripts prints. The sandbox's tools are not ours.
const maxOutput = 1 << 20

// boundedBuffer refuses more than maxOutput.
type boundedBuffer struct{ kept bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.kept.Len()+len(p) > maxOutput {
		return 0, errors.New("a housekeeping command printed more than 1 MiB")
	}
	return b.kept.Write(p)
}

func (b *boundedBuffer) String() string { return b.kept.String() }
