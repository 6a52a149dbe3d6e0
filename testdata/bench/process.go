package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// cost is what a program took, with the children that it waited for.
type cost struct {
	wall, cpu time.Duration
	// peakMB is the resident memory of its largest process.
	peakMB float64
	output []byte
}

// run runs a program in the scratch folder, with none of the user's settings or credentials, and with telemetry and
// downloads turned off.
func (b *bench) run(ctx context.Context, argv ...string) (cost, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it removes its containers
	cmd.Dir = b.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "TMPDIR=" + b.dir, "LANG=C.UTF-8",
		"DOCKER_HOST=" + dockerHost(), "DOCKER_CONFIG=" + filepath.Join(cmp.Or(b.peers, b.dir), "docker"),
		"DO_NOT_TRACK=1", "HARBOR_TELEMETRY=0", "LITELLM_LOCAL_MODEL_COST_MAP=True",
		"HF_HUB_DISABLE_TELEMETRY=1", "HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1",
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, fmt.Errorf("%q: %w\n%s", argv, err, stderr.Bytes()[max(0, stderr.Len()-2000):])
	}
	state := cmd.ProcessState
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	return cost{time.Since(started), state.UserTime() + state.SystemTime(), peak / 1e6, stdout.Bytes()}, nil
}

// job is a piece of work to measure.
type job struct {
	name string
	do   func() (cost, error)
}

// medians does the jobs in turn, round after round, so that a slow spell of the machine's falls on all alike.
func medians(rounds int, jobs ...job) ([]cost, error) {
	costs := make([][]cost, len(jobs))
	for range rounds {
		for i, j := range jobs {
			c, err := j.do()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", j.name, err)
			}
			log.Printf("%s: %.3f s, %.3f s of CPU, %.0f MB", j.name, c.wall.Seconds(), c.cpu.Seconds(), c.peakMB)
			costs[i] = append(costs[i], c)
		}
	}
	var middle []cost
	for _, all := range costs {
		middle = append(middle, cost{
			wall:   median(all, func(c cost) time.Duration { return c.wall }),
			cpu:    median(all, func(c cost) time.Duration { return c.cpu }),
			peakMB: median(all, func(c cost) float64 { return c.peakMB }),
		})
	}
	return middle, nil
}

func median[T any, V cmp.Ordered](items []T, value func(T) V) V {
	var values []V
	for _, item := range items {
		values = append(values, value(item))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func (c cost) seconds(of string) figure { return figure{of, c.wall.Seconds(), "s"} }

func (c cost) milliseconds(of string) figure { return figure{of, c.wall.Seconds() * 1000, "ms"} }

func (c cost) memory(of string) figure { return figure{of, c.peakMB, "MB"} }
