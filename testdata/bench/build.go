package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// build measures the CPU time of make build with nothing compiled yet, beside that of Go's standard library, which
// stands for the machine's speed. Each is built once. make bench has built galley before, so no module is downloaded.
func (b *bench) build(ctx context.Context) error {
	galley, err := b.buildCold(ctx, "", "make", "build", "BIN="+filepath.Join(b.dir, "galley-from-nothing"))
	if err != nil {
		return err
	}
	std, err := b.buildCold(ctx, "`go build std`", "go", "build", "std")
	if err != nil {
		return err
	}
	b.table.within("CPU time of a build from nothing", galley, std, 4)
	return nil
}

// buildCold runs a build with an empty cache. Unlike [bench.run] it keeps the user's environment, which says where the
// modules are, and this process's folder.
func (b *bench) buildCold(ctx context.Context, of string, argv ...string) (figure, error) {
	cache, err := os.MkdirTemp(b.dir, "go-cache-")
	if err != nil {
		return figure{}, err
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "GOCACHE="+cache, "GOCACHEPROG=")
	if out, err := cmd.CombinedOutput(); err != nil {
		return figure{}, fmt.Errorf("%q: %w\n%s", argv, err, out)
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return figure{of, cpu.Seconds(), "s"}, nil
}
