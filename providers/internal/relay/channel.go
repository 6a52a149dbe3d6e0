package relay

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/shell"
)

const (
	// answerTime is how long a channel may take over an order before galley looks into it.
	answerTime = 2 * time.Second
	// wakeTime is how often galley wakes a channel that runs one of its own scripts, in case a command has stopped it.
	wakeTime = 20 * time.Second
	// maxCarried is how much output a channel carries before a new one takes over. A service may keep all that a
	// process prints, and a background process that floods an idle channel should not be read for ever.
	maxCarried = 16 << 20
	// killedStatus is a process's if its channel ended under it.
	killedStatus = 128 + 9
)

var (
	// errNotRun is for a process that a channel is sure not to have started.
	errNotRun = errors.New("the channel did not run the process")
	// errKilled is for a process whose channel a command has killed. It may still be running.
	errKilled = errors.New("the channel was killed")
)

func lostConnection() error {
	return plan.Transientf(plan.FaultProvider, "the connection that carries the sandbox's commands was lost")
}

// channelPrograms sets start.sh's variables. They travel as an argument, which a shell reads far faster than its input.
var channelPrograms = sync.OnceValue(func() string {
	return fmt.Sprintf("galley_amd64='%s' galley_arm64='%s'\n", printfFormat(channelProgram(amd64{})), printfFormat(channelProgram(arm64{})))
})

// A channel is galley's end of one run of [channelProgram]. Its user runs one process at a time. What the program
// prints is as untrusted as the sandbox.
type channel struct {
	run    shell.Runner
	user   string
	orders *io.PipeWriter
	hangUp func()
	// pid is the program's, or 0 until it is ready.
	pid atomic.Int32
	// ended is closed when no more frames will come. err, the provider's, may be read after that.
	ended chan struct{}
	err   error

	mu      sync.Mutex
	job     *job
	carried int
	// deaf is set once galley has stopped reading.
	deaf bool
}

// A job is the process that a channel is running.
type job struct {
	shell.Process
	opened, done chan struct{}
	// status and err may be read once done is closed.
	status int
	err    error
}

// openChannel returns at once. The program starts as p's user and in p's folder, and moves to / after its first process.
func openChannel(ctx context.Context, run shell.Runner, p shell.Process) *channel {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	input, orders := io.Pipe()
	frames, output := io.Pipe()
	c := &channel{run: run, user: p.User, orders: orders, ended: make(chan struct{}), hangUp: func() {
		cancel()
		orders.Close()
	}}
	script := fileVariables("galley-channel-"+rand.Text()) + channelPrograms() + startScript
	go func() {
		status, err := run(ctx, shell.Process{
			Argv: []string{"/bin/sh", "-c", script}, User: p.User, Dir: p.Dir, Live: true, Stdin: input, Stdout: output, Stderr: io.Discard,
		})
		if err == nil && status == endedStatus { // which no command can cause
			err = lostConnection()
		}
		output.CloseWithError(err)
	}()
	go func() {
		defer close(c.ended)
		c.err = c.receive(bufio.NewReader(frames))
		frames.Close()
		c.hangUp()
	}()
	return c
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// exec is a [shell.Runner] for a process whose order has been made. Its error may be errNotRun or errKilled.
func (c *channel) exec(ctx context.Context, p shell.Process, order []byte) (int, error) {
	j := &job{Process: p, opened: make(chan struct{}), done: make(chan struct{})}
	if !c.setJob(j) {
		return 0, errNotRun
	}
	defer c.setJob(nil)
	go c.orders.Write(order) //nolint:errcheck // it fails only once the channel has ended
	killedByUs, err := c.awaitOpening(ctx, j)
	if err != nil {
		c.close() // the order may yet be taken up, and must not be mistaken for the next
		return 0, err
	}
	if err := c.awaitEnd(ctx, j); err != nil {
		return 0, err
	}
	switch {
	case isClosed(j.done):
		return j.status, j.err
	case c.err != nil:
		return 0, c.err
	case !isClosed(j.opened):
		return 0, errNotRun
	case killedByUs: // it was not silent, and its frames were late
		return 0, lostConnection()
	}
	return 0, errKilled
}

// awaitOpening returns once the program has answered an order, or has ended. If it is silent, a command may have stopped
// it with a signal, or the provider may have lost the connection. A process that is started the usual way tells which.
func (c *channel) awaitOpening(ctx context.Context, j *job) (killed bool, err error) {
	signals := []string{"CONT", "CONT", "KILL"}
	for wait := answerTime; ; {
		select {
		case <-j.opened:
			return len(signals) == 0, nil
		case <-j.done:
			return false, nil
		case <-c.ended:
			return len(signals) == 0, nil
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(wait):
		}
		if c.pid.Load() == 0 { // the provider is still starting it
			continue
		} else if len(signals) == 0 {
			return true, lostConnection()
		}
		if err := c.signal(ctx, signals[0]); err != nil && !isClosed(j.opened) {
			return false, err
		}
		signals, wait = signals[1:], 2*wait
	}
}

// awaitEnd returns once a job is done, or the program has ended. A command is left to its timeout.
func (c *channel) awaitEnd(ctx context.Context, j *job) error {
	var wake <-chan time.Time
	for {
		if j.Tag == "" {
			wake = time.After(wakeTime)
		}
		select {
		case <-j.done:
			return nil
		case <-c.ended:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-wake:
			if err := c.signal(ctx, "CONT"); err != nil && !isClosed(j.done) {
				return err
			}
		}
	}
}

// signal has the provider start a shell that sends the program a signal.
func (c *channel) signal(ctx context.Context, name string) error {
	var said firstBytes
	status, err := c.run(ctx, shell.Process{
		Argv: []string{"/bin/sh", "-c", fmt.Sprintf("kill -%s %d; echo sent", name, c.pid.Load())},
		User: c.user, Dir: "/", Stdout: &said, Stderr: io.Discard,
	})
	if err == nil && said.kept.String() != "sent\n" {
		return plan.Faultf(plan.FaultSandboxBroken, "the sandbox is there, but its shell no longer runs commands (exit status %d)", status)
	}
	return err
}

// close ends the program, and waits until nothing more is read from it.
func (c *channel) close() {
	c.hangUp()
	<-c.ended
}

// setJob reports whether anything would be heard of the job.
func (c *channel) setJob(j *job) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.job = j
	return !c.deaf
}

func (c *channel) hasEnded() bool { return isClosed(c.ended) }

// isSpent reports whether a new channel should take over.
func (c *channel) isSpent() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.carried > maxCarried || c.hasEnded()
}

// receive reads frames until they end, with the provider's error if there was one, or until one makes no sense.
func (c *channel) receive(frames *bufio.Reader) error {
	mark := header{kind: kindReady, conn: channelMark}.append(nil)[:nOffset]
	for {
		raw, err := frames.Peek(headerSize)
		if err != nil {
			return unlessEOF(err)
		}
		h := parseHeader(raw)
		if c.pid.Load() == 0 && !bytes.HasPrefix(raw, mark) { // such as why Docker could not start a shell
			_, _ = frames.Discard(1) // which Peek has shown to be there
			continue
		}
		_, _ = frames.Discard(headerSize)
		var data []byte
		if h.kind == kindData && 0 < h.n && h.n <= maxData {
			data = make([]byte, h.n)
			if _, err := io.ReadFull(frames, data); err != nil {
				return unlessEOF(err)
			}
		}
		if !c.handle(h, data) {
			return nil
		}
	}
}

func unlessEOF(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // a provider's error may wrap these, and must be kept
		return nil
	}
	return err
}

// handle reports whether to go on reading.
func (c *channel) handle(h header, data []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.carried += headerSize + len(data)
	j := c.job
	switch {
	case h.kind == kindReady && h.n > 1:
		c.pid.CompareAndSwap(0, h.n)
	case j == nil || isClosed(j.done): // it is from a process that galley has hung up on
		c.deaf = j == nil && c.carried > maxCarried
	case h.kind == kindFailed:
		j.finish(0, errNotRun)
	case !isClosed(j.opened): // all else before the opening is from the last process too
		if h.kind == kindOpen {
			close(j.opened)
		}
	case data != nil:
		to := j.Stdout
		if h.conn == stderr {
			to = j.Stderr
		}
		if _, err := to.Write(data); err != nil {
			j.finish(0, err)
		}
	case h.kind == kindEnd:
		j.finish(exitStatus(h.n), nil)
	default:
		c.deaf = true
	}
	return !c.deaf
}

func (j *job) finish(status int, err error) {
	j.status, j.err = status, err
	close(j.done)
}

// exitStatus turns a wait status into what a shell would report.
func exitStatus(wait int32) int {
	if signal := int(wait & 0x7f); signal != 0 {
		return 128 + signal
	}
	return int(wait >> 8 & 0xff)
}
