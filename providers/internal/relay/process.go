package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed" // for the script
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/shell"
)

//go:embed start.sh
var startScript string

// folders are where the program's file may go. Those that only root can write to come first, so that no other user
// can swap the file for one of their own.
const folders = "/dev /run / /tmp /var/tmp /dev/shm"

// systemTools keeps a script from finding its tools in a folder that an agent can write to.
const systemTools = "PATH=/usr/bin:/bin:$PATH\n"

// readProgram takes the program for each processor from the first two lines of input, and no byte past them. The port
// would open without a loopback interface all the same, and nothing could connect to it.
const readProgram = `IFS= read -r galley_amd64 && IFS= read -r galley_arm64 || exit
if { read -r flags </sys/class/net/lo/flags; } 2>/dev/null && [ $((flags & 1)) = 0 ]; then
	echo "its loopback interface is down" >&2
	exit 1
fi
`

const (
	// exitTime is how long the program has to exit once its input ends, before it is killed.
	exitTime = 3 * time.Second
	// choreTime bounds a kill, or a short script.
	choreTime = 30 * time.Second
)

// A process is one run of the program.
type process struct {
	sandbox Sandbox
	tag     string
	link    *link
	hangUp  func()
	// ended is closed when the provider has done with it. The rest may be read after that.
	ended  chan struct{}
	status int
	err    error
	stderr firstBytes
}

// start returns at once. The process's link says when it listens, and when it has ended.
func start(ctx context.Context, sandbox Sandbox, port uint16, accepted chan<- *conn) *process {
	ctx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	p := &process{sandbox: sandbox, tag: rand.Text(), hangUp: hangUp, ended: make(chan struct{})}
	p.link = newLink([]byte(printfFormat(program(amd64{}, port))+"\n"+printfFormat(program(arm64{}, port))+"\n"), accepted)
	script := fmt.Sprintf("export %s=%s\n%s%s%s", shell.Marker, p.tag, p.variables(), readProgram, startScript)
	frames, output := io.Pipe()
	go p.link.receive(frames)
	go func() {
		defer close(p.ended)
		defer output.Close()
		p.status, p.err = sandbox.Run(ctx, shell.Process{
			Argv: []string{"/bin/sh", "-c", script}, User: providers.Root, Dir: "/", Tag: p.tag,
			Live: true, Stdin: p.link, Stdout: output, Stderr: &p.stderr,
		})
	}()
	return p
}

// variables starts each of the process's scripts.
func (p *process) variables() string { return fileVariables("galley-relay-" + p.tag) }

// fileVariables tells start.sh where to write a program.
func fileVariables(name string) string {
	return fmt.Sprintf("galley_folders='%s' galley_name=%s\n", folders, name)
}

// printfFormat returns a format with which printf prints file.
func printfFormat(file []byte) string {
	var format []byte
	for _, b := range file {
		format = fmt.Appendf(format, `\%o`, b)
	}
	return string(format)
}

// stop ends the process's connections and its input. It reports whether that is known to have left nothing behind.
func (p *process) stop() (clean bool) {
	p.link.end(errRelayEnded)
	select {
	case <-p.ended:
	case <-time.After(exitTime):
	}
	p.hangUp()
	<-p.ended
	return p.err == nil && (p.status == endedStatus || p.link.port() != 0)
}

// clear kills a process that did not end in good order, and removes its file.
func (p *process) clear(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, choreTime)
	defer cancel()
	if err := p.sandbox.Kill(ctx, p.tag, providers.Root); err != nil || p.link.port() != 0 {
		return err
	}
	return p.sandbox.chore(ctx, systemTools+p.variables()+`for folder in $galley_folders; do rm -f "$folder/$galley_name"; done`)
}

// failure says why a process that has been stopped never listened.
func (p *process) failure() error {
	if p.err != nil && !errors.Is(p.err, context.Canceled) {
		return p.err
	}
	if said := strings.TrimSpace(p.stderr.kept.String()); said != "" {
		return errors.New(said)
	}
	if cause := p.link.cause(); !errors.Is(cause, errRelayEnded) {
		return cause
	}
	return fmt.Errorf("the relay exited with status %d", p.status)
}

// firstBytes keeps the start of a stream.
type firstBytes struct{ kept bytes.Buffer }

func (f *firstBytes) Write(p []byte) (int, error) {
	f.kept.Write(p[:min(len(p), 500-f.kept.Len())])
	return len(p), nil
}
