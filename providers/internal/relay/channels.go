package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/shell"
)

// Channels starts a container's processes through programs that stay in it: one for root, and one for the agent's user.
// A Docker engine spends tens of milliseconds on each process that it starts, and Modal several calls.
//
// A channel is only a short cut. The provider starts whatever a channel cannot: for other users, while it is busy, where
// its program cannot be written or run, and when the process's input is long or may not have come yet.
// A nil Channels has no pids, and nothing to close.
type Channels struct {
	sandbox Sandbox
	agent   string

	mu     sync.Mutex
	byUser map[string]*slot
	// notRoots counts the processes that have run as any user but root.
	notRoots int
	closed   bool
}

// A slot holds one user's channel.
type slot struct {
	channel *channel
	busy    bool
	isRoots bool
	// hopeless is set once no more channels are to be tried.
	hopeless bool
}

// NewChannels is for a sandbox that can carry a Live process, and in which nothing has yet run as the user agent.
func NewChannels(sandbox Sandbox, agent string) *Channels {
	byUser := map[string]*slot{agent: {}}
	byUser[providers.Root], byUser["root"] = &slot{isRoots: true}, &slot{isRoots: true}
	return &Channels{sandbox: sandbox, agent: agent, byUser: byUser}
}

// Run is a [shell.Runner].
func (cs *Channels) Run(ctx context.Context, p shell.Process) (int, error) {
	mayOpen := cs.admit(p.User)
	input, isAtHand := shell.AtHand(p.Stdin)
	if p.Live || !isAtHand || input > maxOrder || !path.IsAbs(p.Argv[0]) || ctx.Err() != nil {
		return cs.sandbox.Run(ctx, p)
	}
	var whole []byte
	if p.Stdin != nil {
		whole, _ = io.ReadAll(p.Stdin) // which is in memory
		p.Stdin = bytes.NewReader(whole)
	}
	order := newOrder(p.Argv, whole)
	// A channel that had ended unnoticed, or that refuses as it is out of date, is replaced at once.
	for len(order) <= headerSize+maxOrder {
		s, isNew := cs.take(ctx, p, mayOpen)
		if s == nil {
			break
		}
		status, err := s.channel.exec(ctx, p, order)
		notRun := errors.Is(err, errNotRun)
		if notRun {
			s.channel.close()
		}
		cs.release(s, notRun && isNew)
		if errors.Is(err, errKilled) {
			return killedStatus, cs.killOrphan(ctx, p)
		} else if !notRun {
			return status, err
		}
	}
	return cs.sandbox.Run(ctx, p)
}

// admit counts a process, and reports whether a channel may be opened for it. Until a program has started, any process
// of its user can reach into it. So an agent that is not root gets none once it may have left a process running. The
// first process is not its own, but the script that prepares the sandbox.
func (cs *Channels) admit(user string) (mayOpen bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if s := cs.byUser[user]; s != nil && s.isRoots {
		return true
	}
	cs.notRoots++
	return cs.notRoots <= 2
}

// killOrphan ends a command that has lost its channel, and would otherwise run on past any timeout.
func (cs *Channels) killOrphan(ctx context.Context, p shell.Process) error {
	if p.Tag == "" {
		return nil
	}
	return cs.sandbox.Kill(ctx, p.Tag, p.User)
}

// take returns the slot of p's user, with a channel that can start p, or nil.
func (cs *Channels) take(ctx context.Context, p shell.Process, mayOpen bool) (_ *slot, isNew bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	s := cs.byUser[p.User]
	if s == nil || cs.closed || s.busy || s.hopeless {
		return nil, false
	}
	isNew = mayOpen && (s.channel == nil || s.channel.isSpent())
	if isNew {
		s.hangUp()
		s.channel = openChannel(ctx, cs.sandbox.Run, p)
	} else if p.Dir != "/" || s.channel == nil || s.channel.hasEnded() {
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

func (s *slot) hangUp() {
	if s.channel != nil {
		s.channel.hangUp()
	}
}

// AgentIsRoot has one channel serve both. Call it before anything else has run as [providers.Root].
func (cs *Channels) AgentIsRoot() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	s := cs.byUser[cs.agent]
	s.isRoots, cs.byUser[providers.Root] = true, s
}

// Pids returns those of the programs that are running, with a space after each.
func (cs *Channels) Pids() (pids string) {
	if cs == nil {
		return ""
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, s := range cs.byUser {
		if c := s.channel; c != nil && c.pid.Load() != 0 && !c.hasEnded() {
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
