package cloudtest

import (
	"sync"
	"sync/atomic"
	"time"
)

// Sandbox is a fake service's record of one.
type Sandbox struct {
	ID, Name string
	Labels   map[string]string
	// Lifetime is 0 for ever.
	Lifetime time.Duration
	Created  time.Time
	// Request is what it was made from, in the service's own terms.
	Request any

	service *Service
	mu      sync.Mutex // held while the machine starts or is destroyed
	machine Machine
	ending  atomic.Value
}

// Ending is why a sandbox ended.
type Ending string

// The endings.
const (
	Deleted     Ending = "deleted"
	Expired     Ending = "expired"
	Evicted     Ending = "evicted"
	OutOfMemory Ending = "out of memory"
)

// Boot starts the sandbox's machine.
func (sb *Sandbox) Boot(spec MachineSpec) (err error) {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if sb.Ended() == "" {
		sb.machine, err = sb.service.Machines.Start(spec)
	}
	return err
}

// Starting reports whether the service's StartTime has yet to pass.
func (sb *Sandbox) Starting() bool { return time.Since(sb.Created) < sb.service.StartTime }

// Machine returns nil unless the sandbox is running.
func (sb *Sandbox) Machine() Machine {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	return sb.machine
}

// End destroys the sandbox, if it has not ended already.
func (sb *Sandbox) End(why Ending) {
	sb.ending.CompareAndSwap(nil, why)
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if sb.machine != nil {
		sb.machine.Destroy()
		sb.machine = nil
	}
}

// Ended returns why the sandbox ended, or "".
func (sb *Sandbox) Ended() Ending {
	why, _ := sb.ending.Load().(Ending)
	return why
}
