package docker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/container"
)

// A diskWatch notices when the engine's disk is full, and whether its own container is to blame. All containers share
// that disk, and the one that filled it may free it again long before its neighbours are graded. The engine's API
// does not tell its room, so the watch looks from inside.
type diskWatch struct {
	running *running
	sandbox *container.Sandbox
	stop    context.CancelFunc

	mu sync.Mutex
	// fault is from the first time that the disk was found full.
	fault error
}

func watchDisk(c *running, sb *container.Sandbox) *diskWatch {
	ctx, stop := context.WithCancel(c.provider.open)
	w := &diskWatch{running: c, sandbox: sb, stop: stop}
	go func() {
		for disk := sb.DiskAtStart; disk.Known; {
			// No sooner than a fast writer could fill what is left, so a roomy disk costs next to nothing.
			const bytesPerSecond = 1 << 30
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Duration(min(1+disk.FreeBytes/bytesPerSecond, 30)) * time.Second):
			}
			if now, fault := w.look(ctx); fault != nil {
				return
			} else if now.Known {
				disk = now
			}
		}
	}()
	return w
}

// check returns a fault if the disk is full, or has been found so.
func (w *diskWatch) check(ctx context.Context) error {
	_, fault := w.look(ctx)
	return fault
}

func (w *diskWatch) look(ctx context.Context) (container.Disk, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var disk container.Disk
	if w.fault == nil && w.sandbox.DiskAtStart.Known {
		ctx, cancel := context.WithTimeout(ctx, callTime)
		defer cancel()
		if disk = w.sandbox.Disk(ctx); disk.Full() {
			w.fault = w.blame(ctx, disk)
		}
	}
	return disk, w.fault
}

// blame charges a full disk to the container if it took half of the room that there was at its start.
func (w *diskWatch) blame(ctx context.Context, disk container.Disk) error {
	atStart := w.sandbox.DiskAtStart
	took, own := w.running.bytesWritten, atStart.FreeBytes
	if disk.FreeBytes >= 1<<20 {
		took, own = w.running.filesWritten, atStart.FreeInodes
	}
	taken, err := took(ctx)
	switch {
	case err == nil && taken >= own/2:
		return plan.Faultf(plan.FaultSandboxBroken, "the sandbox filled the Docker engine's disk")
	case !w.sandbox.Disk(ctx).Full():
		return nil // what filled it is gone, and may have been this container's
	}
	return diskFull()
}

func (c *running) bytesWritten(ctx context.Context) (int64, error) {
	found, _, err := c.provider.daemon.ContainerInspectWithRaw(ctx, c.id, true)
	if err != nil || found.SizeRw == nil {
		return 0, err
	}
	return *found.SizeRw, nil
}

func (c *running) filesWritten(ctx context.Context) (int64, error) {
	changes, err := c.changes(ctx)
	return int64(len(changes)), err
}

// diskFull asks for a pause, as a neighbour's files go only with its sandbox.
func diskFull() error {
	return &plan.Fault{
		Kind: plan.FaultProvider, Transient: true, RetryAfter: 10 * time.Second,
		Err: errors.New("the Docker engine's disk was full, through no doing of this sandbox (docker system df shows what it holds)"),
	}
}
