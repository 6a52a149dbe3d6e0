package hostprocess

import (
	"os/exec"
	"sync"
	"syscall"
)

// A child holds a copy of each of galley's open files from its fork until its exec. While one holds a script that was
// being written, that script fails with "text file busy", whichever sandbox the child is for.

// starting is held for reading until a command's exec is complete.
var starting sync.RWMutex

func start(cmd *exec.Cmd) error {
	starting.RLock()
	defer starting.RUnlock()
	return cmd.Start()
}

// awaitForks returns when no child holds a file that galley has closed. The runtime's lock covers the children of the
// rest of the program too, but only until their exec has begun.
func awaitForks() {
	for _, lock := range []sync.Locker{&starting, syscall.ForkLock.RLocker()} {
		lock.Lock()
		lock.Unlock() //nolint:staticcheck // the wait is the point
	}
}
