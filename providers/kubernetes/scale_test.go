package kubernetes_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/kubernetes"
	"github.com/galley/galley/providers/kubernetes/internal/testcluster"
)

const (
	atOnce = 1000
	// holderVariable names the context in which a child of the benchmark holds the sandboxes.
	holderVariable = "GALLEY_TEST_HOLD_SANDBOXES"
	holderImage    = "registry.test/scale:latest"
)

// BenchmarkThousandSandboxes holds them all at once, each with a command running, at the default start rate.
// The driver runs in a process of its own, so that the memory is its alone.
func BenchmarkThousandSandboxes(b *testing.B) {
	tenant := newTenant(b, rbac)
	cluster.Push(holderImage, &testcluster.Image{})
	var peak int64
	for b.Loop() {
		holder := exec.CommandContext(b.Context(), os.Args[0])
		holder.Env = append(os.Environ(), holderVariable+"="+tenant.Name)
		out, err := holder.CombinedOutput()
		require.NoError(b, err, string(out))
		peak = max(peak, holder.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	tenant.RequireEmpty()

	if runtime.GOOS == "linux" {
		peak <<= 10 // from KiB
	}
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
	total := 0
	for _, n := range tenant.Calls() {
		total += n
	}
	b.ReportMetric(float64(total)/float64(atOnce*b.N), "calls/attempt")
	b.Log(tenant.Calls())
}

// holdSandboxes makes each attempt start a sandbox, upload, run one command, download and close.
func holdSandboxes(kubeContext string) error {
	group, ctx := errgroup.WithContext(context.Background())
	provider, err := kubernetes.Driver.Open(ctx, plan.Params{"context": kubeContext})
	if err != nil {
		return err
	}
	defer provider.Close()
	info, err := providers.Lookup("kubernetes")
	if err != nil {
		return err
	}
	pace := rate.NewLimiter(rate.Limit(info.StartsPerSecond), 1)

	// Each command runs until its input ends, and that ends when all are running.
	input, release := io.Pipe()
	var starting sync.WaitGroup
	starting.Add(atOnce)
	go func() {
		starting.Wait()
		release.Close()
	}()
	for range atOnce {
		_ = pace.Wait(ctx) // if ctx has ended, the attempt says so
		group.Go(func() error { return attempt(ctx, provider, input, sync.OnceFunc(starting.Done)) })
	}
	return group.Wait()
}

func attempt(ctx context.Context, provider providers.Provider, input io.Reader, running func()) error {
	defer running()
	spec := specOf(holderImage)
	spec.Plan.Resources = plan.Resources{CPU: 1, MemoryMB: 2048}
	if _, err := provider.Check(ctx, spec); err != nil {
		return err
	}
	sb, err := provider.Start(ctx, spec)
	if err != nil {
		return err
	}
	defer sb.Close(context.WithoutCancel(ctx))
	if err := sb.Upload(ctx, strings.NewReader("an archive")); err != nil {
		return err
	}
	if _, err := sb.Exec(ctx, providers.Command{Script: "cat", Stdin: input, Stdout: onWrite(running)}); err != nil {
		return err
	}
	return sb.Download(ctx, "/logs", io.Discard)
}
