package hostprocess

import (
	"context"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// process is a live process of this machine.
type process struct {
	pid, parent, session int
	// marked is true if its environment has the entry that was asked for.
	marked bool
}

// find returns the processes that have marker in their environment, with their children and the rest of their sessions.
// One that both clears its environment and detaches itself is missed: the host offers nothing else to tell it by.
func find(marker string) (map[int]bool, error) {
	all, err := listProcesses(marker)
	ours, _ := unix.Getsid(0)
	found, sessions := map[int]bool{}, map[int]bool{}
	for more := true; more; {
		more = false
		for _, p := range all {
			if !found[p.pid] && p.session != ours && p.pid != os.Getpid() && (p.marked || found[p.parent] || sessions[p.session]) {
				found[p.pid], sessions[p.session], more = true, true, true
			}
		}
	}
	return found, err
}

// kill stops them all before it kills any, so that none forks or loses its parent meanwhile.
func kill(ctx context.Context, marker string) error {
	stopped := map[int]bool{}
	defer func() {
		for pid := range stopped {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have exited
		}
	}()
	for {
		found, err := find(marker)
		before := len(stopped)
		for pid := range found {
			stopped[pid] = true
			_ = syscall.Kill(pid, syscall.SIGSTOP)
		}
		if err != nil || len(stopped) == before {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// count looks again for a moment, as the last command's wrapper may be about to exit.
func count(ctx context.Context, marker string) (int, error) {
	for wait := time.Millisecond; ; wait *= 4 {
		found, err := find(marker)
		if len(found) == 0 || err != nil || wait > 300*time.Millisecond {
			return len(found), err
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(wait):
		}
	}
}
