package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"

	"github.com/galley/galley/providers/internal/shell"
)

// Channels starts a container's processes through programs that stay in it, one for each user. A Docker engine spends
// tens of milliseconds on each process that it starts, and Modal several calls.
//
// A channel is only a short cut. The provider starts whatever a channel cannot: while it is busy, where its program
// cannot be written or run, and when the process's input is long or may not have come yet.
// A nil Channels has no pids, and nothing to close.
type Channels struct {
	run shell.Runner

	mu     sync.Mutex
	byUser map[string]*slot
	closed bool
}

// A slot holds one user's channel.
type slot struct {
	channel *channel
	busy    bool
	// hopeless is set once a new channel has run nothing.
	hopeless bool
}

// NewChannels takes the provider's own way to start a process, which must carry one that is Live.
func NewChannels(run shell.Runner) *Channels {
	return &Channels{run: run, byUser: map[string]*slot{}}
}

// Run is a [shell.Runner].
func (cs *Channels) Run(ctx context.Context, p shell.Process) (int, error) {
	input, isAtHand := shell.AtHand(p.Stdin)
	if p.Live || !isAtHand || input > maxOrder || !path.IsAbs(p.Argv[0]) || ctx.Err() != nil {
		return cs.run(ctx, p)
	}
	var whole []byte
	if p.Stdin != nil {
		whole, _ = io.ReadAll(p.Stdin) // which is in memory
		p.Stdin = bytes.NewReader(whole)
	}
	order := newOrder(p.Argv, whole)
	// A channel that had ended unnoticed, or that ends as its user's account has changed, is replaced at once.
	for len(order) <= headerSize+maxOrder {
		s, isNew := cs.take(ctx, p)
		if s == nil {
			break
		}
		status, err := s.channel.exec(ctx, p, order)
		notRun := errors.Is(err, errNotRun)
		if notRun {
			s.channel.close()
		}
		cs.release(s, notRun && isNew)
		if !notRun {
			return status, err
		}
	}
	return cs.run(ctx, p)
}

// take returns the slot of p's user, with a channel that can start p, or nil.
func (cs *Channels) take(ctx context.Context, p shell.Process) (_ *slot, isNew bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	s := cs.slot(p.User)
	if cs.closed || s.busy || s.hopeless {
		return nil, false
	}
	isNew = s.channel == nil || s.channel.isSpent()
	if isNew {
		s.hangUp()
		s.channel = openChannel(ctx, cs.run, p)
	} else if p.Dir != "/" {
		return nil, false
	}
	s.busy = true
	return s, isNew
}

func (cs *Channels) release(s *slot, hopeless bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	s.busy, s.hopeless = false, hopeless
	if cs.closed {
		s.hangUp()
	}
}

func (cs *Channels) slot(user string) *slot {
	if cs.byUser[user] == nil {
		cs.byUser[user] = &slot{}
	}
	return cs.byUser[user]
}

func (s *slot) hangUp() {
	if s.channel != nil {
		s.channel.hangUp()
	}
}

// Alias says that name, which has run nothing yet, is another for user. One channel then serves both.
func (cs *Channels) Alias(name, user string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.byUser[name] = cs.slot(user)
}

// Pids returns those of the programs that are running, with a space after each.
func (cs *Channels) Pids() (pids string) {
	if cs == nil {
		return ""
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, s := range cs.byUser {
		if c := s.channel; c != nil && c.pid.Load() != 0 && !isClosed(c.ended) {
			pids += fmt.Sprint(c.pid.Load(), " ")
		}
	}
	return pids
}

// Close hangs up on the idle programs, which then exit. A busy one is left to report the container's end.
func (cs *Channels) Close() {
	if cs == nil {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.closed = true
	for _, s := range cs.byUser {
		if !s.busy {
			s.hangUp()
		}
	}
}
