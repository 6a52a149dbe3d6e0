// Package owner names the process that a sandbox belongs to, so that another can tell whether that one is dead.
package owner

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// New returns a label for one run of this process: MACHINE-PID-START-RANDOM. The start time tells the process from a
// later one with its id, and the last part tells apart its runs.
func New() string {
	started, _ := startTime(os.Getpid())
	return fmt.Sprintf("%s-%d-%s-%s", machine(), os.Getpid(), started, strings.ToLower(rand.Text()[:6]))
}

// machine names the set of processes that this one can see. Two containers on one host are two machines.
var machine = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	id, _ := os.ReadFile("/etc/machine-id") // tells apart hosts that share a name
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	sum := sha256.Sum256([]byte(name + "\n" + string(id) + "\n" + namespace))
	return fmt.Sprintf("%x", sum[:6])
})

// State is what is known of an owner.
type State string

// The states. Only Dead lets a sandbox be removed.
const (
	Unknown State = "unknown" // it ran on another machine, or galley did not write the label
	Alive   State = "alive"
	Dead    State = "dead"
)

// StateOf looks for the process that label names.
func StateOf(label string) State {
	host, pid, started := parse(label)
	if host != machine() || pid <= 0 {
		return Unknown
	}
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return Dead
	}
	// A process of another user may be there, and hidden from us.
	if now, running := startTime(pid); now != "" && (now != started || !running) {
		return Dead
	}
	return Alive
}

// Describe says who label names, for a message.
func Describe(label string) string {
	if host, pid, _ := parse(label); host == machine() {
		return fmt.Sprintf("process %d", pid)
	}
	return "on another machine"
}

func parse(label string) (host string, pid int, started string) {
	parts := strings.Split(label, "-")
	if len(parts) != 4 {
		return "", 0, ""
	}
	pid, _ = strconv.Atoi(parts[1])
	return parts[0], pid, parts[2]
}
