// Package worker serves a Claude self-hosted environment: it takes sessions from Anthropic's work queue, and runs
// their tool calls. It is the one package that links Anthropic's SDK.
//
// [Run] is the dispatcher. It holds the environment key and the Docker socket, so it runs no tool call itself, but
// starts a sandbox for each session, in which [RunSession] does. Both read the ANTHROPIC_* variables.
package worker

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/lib/environments"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/galley/galley/envstate"
	"github.com/galley/galley/envstate/internal/backend"
)

// DefaultMaxSessions is how many sessions a worker serves at once, unless told.
const DefaultMaxSessions = 4

// The variables that name one claimed work item.
const (
	envWorkID     = "ANTHROPIC_WORK_ID"
	envSessionID  = "ANTHROPIC_SESSION_ID"
	envWorkSecret = "ANTHROPIC_WORK_SECRET"
)

// Options are the flags of `galley env worker`.
type Options struct {
	// Name labels the worker's sandboxes, so that it finds them after a restart. By default it follows the environment.
	Name        string
	MaxSessions int
	// Network, CPUMilli and MemoryMB apply to each sandbox. Binary is a static Linux galley, if this one is not.
	Network, Binary    string
	CPUMilli, MemoryMB int
	// NoSandbox runs tool calls in this process's working directory, for one session at a time, with the environment
	// key within Claude's reach. It is for a machine or container that holds nothing else.
	NoSandbox bool
	// StatusFile, if set, is kept up to date with whether polling works.
	StatusFile string
	// Ping, if set, is the address at which to answer a host's health checks.
	Ping string
	Log  io.Writer
}

// Run serves the queue until ctx ends, when it ends the sessions in hand and returns nil, or until the queue refuses
// the worker for good.
func Run(ctx context.Context, options Options) error {
	needed := []string{backend.EnvEnvironmentID, backend.EnvKey, backend.EnvToolID}
	if options.NoSandbox {
		needed = needed[:2]
	}
	if err := need(needed...); err != nil {
		return err
	}
	if min(options.MaxSessions, options.CPUMilli, options.MemoryMB) < 0 {
		return &envstate.Refusal{Err: errors.New("--max-sessions, --cpu-milli and --memory-mb cannot be negative")}
	}
	health := &health{path: options.StatusFile, log: newLogger(options.Log)}
	if options.Ping != "" {
		listener, err := net.Listen("tcp", options.Ping)
		if err != nil {
			return &envstate.Refusal{Err: err}
		}
		server := &http.Server{Handler: health, ReadHeaderTimeout: 10 * time.Second}
		defer server.Close()
		go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	}
	client := newClient(option.WithMiddleware(health.watchPolls))
	var err error
	if options.NoSandbox {
		err = environments.NewEnvironmentWorker(client, environments.EnvironmentWorkerOptions{
			EnvironmentID: os.Getenv(backend.EnvEnvironmentID), EnvironmentKey: os.Getenv(backend.EnvKey), Logger: health.log,
		}).Run(ctx)
	} else {
		err = dispatch(ctx, client, options, health)
	}
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return health.fail(err)
}

// RunSession serves the one work item that the variables name, in the working directory. It keeps the item's lease,
// and stops the item at the end, unless another worker has taken it.
func RunSession(ctx context.Context, log io.Writer) error {
	if err := need(backend.EnvEnvironmentID, envWorkID, envSessionID); err != nil {
		return err
	}
	worker := environments.NewEnvironmentWorker(newClient(), environments.EnvironmentWorkerOptions{Logger: newLogger(log)})
	if err := worker.HandleItem(ctx, environments.HandleItemOptions{}); err != nil {
		return errors.New(redact(err.Error()))
	}
	return nil
}

func need(variables ...string) error {
	var missing []string
	for _, name := range variables {
		if os.Getenv(name) == "" {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return &envstate.Refusal{Err: fmt.Errorf("the worker needs these variables: %s", strings.Join(missing, ", "))}
	}
	return nil
}

func baseURL() string { return cmp.Or(os.Getenv(backend.EnvBaseURL), "https://api.anthropic.com") }

// newClient picks up no API key or profile: a worker has no use for them.
func newClient(options ...option.RequestOption) anthropic.Client {
	trustBundledRoots()
	return anthropic.NewClient(append(options, option.WithoutEnvironmentDefaults(), option.WithBaseURL(baseURL()))...)
}

// trustBundledRoots is for images with no certificates of their own, such as debian and ubuntu.
var trustBundledRoots = sync.OnceFunc(func() {
	pool := x509.NewCertPool()
	for root := range bundle.Roots() {
		if certificate, err := x509.ParseCertificate(root.Certificate); err == nil {
			pool.AddCertWithConstraint(certificate, root.Constraint)
		}
	}
	x509.SetFallbackRoots(pool)
})
