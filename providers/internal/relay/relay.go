// Package relay holds the small programs that galley runs inside a Linux container, and talks to over the input and
// output of one process. They need no network, and nothing of the image but sh, uname, chmod and rm.
//
// No tool that every image has can do their work, and galley may have been built for another system. So it writes each
// itself, a few kilobytes with no libraries, in the small instruction set of assembler.go. The cpu files encode that for
// each processor, elf.go makes a file of it, and start.sh runs the file.
//
//   - [Listen] opens a TCP port in the container, and brings its connections to galley. program.go is its program, and
//     frame.go is what that and galley say to each other. link.go and conn.go turn frames into connections, process.go
//     is one run of the program, and this file starts it again when it dies.
//   - [Channels], in the channel files, start the container's processes without a call to the provider for each.
//   - A [Remote], in the remote files, lets galley use a container's own network.
//
// A driver has only to carry a [shell.Process] that is Live.
package relay

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/shell"
)

// Sandbox is where the program runs. Its fields are as those of [shell.Shell].
type Sandbox struct {
	Run  shell.Runner
	Kill func(ctx context.Context, tag, user string) error
}

// chore runs a short script as root. Its error is the provider's, whatever the script's status.
func (s Sandbox) chore(ctx context.Context, script string) error {
	ctx, cancel := context.WithTimeout(ctx, choreTime)
	defer cancel()
	_, err := s.Run(ctx, shell.Process{
		Argv: []string{"/bin/sh", "-c", script}, User: providers.Root, Dir: "/", Stdout: io.Discard, Stderr: io.Discard,
	})
	return err
}

const (
	// The pauses before the program is started again double from firstPause, until one has run for longer than the last.
	firstPause, longestPause = 10 * time.Millisecond, 2 * time.Second
	// reopenTime is how long the port may stay shut before it counts as lost.
	reopenTime = time.Minute
)

type listener struct {
	sandbox  Sandbox
	port     uint16
	accepted chan *conn
	// leftover is a process that may still hold the port, or have left its file.
	leftover *process

	closing context.Context
	close   func()
	// done is closed when the program will not be started again. The errors may be read after that.
	done           chan struct{}
	lost, closeErr error
}

// Listen implements [providers.Listener].
func Listen(ctx context.Context, sandbox Sandbox) (net.Listener, error) {
	l := &listener{sandbox: sandbox, accepted: make(chan *conn, maxDescriptors), done: make(chan struct{})}
	p, err := l.open(ctx)
	if err != nil {
		_ = l.clear(context.WithoutCancel(ctx)) // the first error says more
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, plan.AsFault(fmt.Errorf("opening a port in the sandbox: %w", err), plan.FaultSetup)
	}
	l.port = p.link.port()
	l.closing, l.close = context.WithCancel(context.WithoutCancel(ctx))
	go l.keepOpen(p)
	return l, nil
}

func (l *listener) Addr() net.Addr { return loopback(l.port) }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		if l.closing.Err() == nil {
			return c, nil
		}
	case <-l.closing.Done():
	case <-l.done:
		if l.closing.Err() == nil {
			return nil, l.lost
		}
	}
	return nil, net.ErrClosed
}

// Close also ends the connections, once what was written to them has been sent.
func (l *listener) Close() error {
	l.close()
	<-l.done
	return l.closeErr
}

// open starts the program, and waits until it listens.
func (l *listener) open(ctx context.Context) (*process, error) {
	p := start(ctx, l.sandbox, l.port, l.accepted)
	select {
	case <-p.link.ready:
	case <-p.link.done:
	case <-ctx.Done():
	}
	if p.link.port() != 0 && ctx.Err() == nil {
		return p, nil
	}
	l.stop(p)
	return nil, p.failure()
}

func (l *listener) stop(p *process) {
	if !p.stop() {
		l.leftover = p
	}
}

func (l *listener) clear(ctx context.Context) error {
	if l.leftover == nil {
		return nil
	}
	err := l.leftover.clear(ctx)
	if err == nil || isGone(err) {
		l.leftover, err = nil, nil
	}
	return err
}

// keepOpen starts the program again each time it ends, until the listener is closed or the port is lost.
func (l *listener) keepOpen(p *process) {
	defer close(l.done)
	for pause := firstPause; p != nil; {
		began := time.Now()
		select {
		case <-p.link.done:
		case <-l.closing.Done():
		}
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		l.stop(p)
		p, l.lost = l.reopen(&pause)
	}
	if err := l.clear(context.WithoutCancel(l.closing)); err != nil {
		l.closeErr = fmt.Errorf("closing a port in the sandbox: %w", err)
	}
}

// reopen returns neither a process nor an error if the listener is closed first.
func (l *listener) reopen(pause *time.Duration) (*process, error) {
	for began := time.Now(); l.closing.Err() == nil; {
		select {
		case <-l.closing.Done():
			return nil, nil
		case <-time.After(*pause):
		}
		*pause = min(2**pause, longestPause)
		var p *process
		err := l.clear(l.closing)
		if err == nil {
			p, err = l.open(l.closing)
		}
		if err == nil {
			return p, nil
		}
		if isGone(err) || time.Since(began) > reopenTime {
			return nil, fmt.Errorf("the sandbox's port %d is lost: %w", l.port, l.blame(err))
		}
	}
	return nil, nil
}

// blame returns the fault for a port that will not open again. A transient one earns the agent a new turn, and a
// command can make the program's end look like a dropped connection. So the provider is blamed only if it cannot run
// an empty script either.
func (l *listener) blame(err error) error {
	if isGone(err) {
		return err
	}
	if down := l.sandbox.chore(l.closing, ":"); down != nil && plan.AsFault(down, "").Transient && !shell.IsDoubtful(down) {
		return down
	}
	return &plan.Fault{Kind: plan.FaultSandboxBroken, Err: err}
}

// isGone reports whether an error says that the sandbox has ended.
func isGone(err error) bool {
	kind := plan.AsFault(err, "").Kind
	return kind == plan.FaultSandboxLost || kind == plan.FaultEvicted || kind == plan.FaultOOM
}
