package cloudtest

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/providertest"
	"github.com/galley/galley/testdata/testenv"
)

// Target is a driver and its fake.
type Target struct {
	Driver providers.Driver
	// Serve puts the service on a loopback port until the test ends, and returns the variables that reach it.
	Serve func(t testing.TB, s *Service) map[string]string
	// KeyVariable is the one of them that holds [Key].
	KeyVariable string
}

var environment sync.Mutex

// Open opens the driver with variables set. Unlike t.Setenv, it lets tests run side by side.
func (c Target) Open(t testing.TB, env map[string]string, params plan.Params) (providers.Provider, error) {
	environment.Lock()
	defer environment.Unlock()
	for name, value := range env {
		if was, ok := os.LookupEnv(name); ok {
			defer os.Setenv(name, was)
		} else {
			defer os.Unsetenv(name)
		}
		os.Setenv(name, value)
	}
	p, err := c.Driver.Open(t.Context(), params)
	if err == nil {
		t.Cleanup(func() { require.NoError(t, p.Close()) })
	}
	return p, err
}

// Connect serves the service, and opens the driver on it.
func (c Target) Connect(t testing.TB, s *Service, params plan.Params) providers.Provider {
	p, err := c.Open(t, c.Serve(t, s), params)
	require.NoError(t, err)
	return p
}

// Suite runs package providertest's suite against the fake.
func (c Target) Suite(t *testing.T) {
	for _, image := range []string{testenv.Busybox, withWorkdir} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			volume := Volume(t)
			service := NewService(t, Docker(t))
			service.Volumes = []string{volume}
			env := c.Serve(t, service)
			open := func(_ context.Context, params plan.Params) (providers.Provider, error) { return c.Open(t, env, params) }
			// A real service's least memory is too much to fill in a test, or its kill is not seen from inside.
			providertest.Run(t, providertest.Config{
				Driver: providers.Driver{ID: c.Driver.ID, Fields: c.Driver.Fields, Open: open},
				Source: plan.Source{Image: image}, NoLimits: true, Volume: volume,
			})
		})
	}
}

// Live runs the same suite against the user's own account, if GALLEY_LIVE names the provider.
func (c Target) Live(t *testing.T) {
	testenv.Live(t, c.Driver.ID)
	image := cmp.Or(os.Getenv("GALLEY_LIVE_IMAGE"), "debian:12-slim")
	providertest.Run(t, providertest.Config{
		Driver: c.Driver, Source: plan.Source{Image: image}, NoLimits: true, Volume: os.Getenv("GALLEY_LIVE_VOLUME"),
	})
}

// Spec returns the spec of a sandbox for a plan, which has BusyBox unless it has a source.
func Spec(p plan.Plan) providers.Spec {
	if p.Source == (plan.Source{}) {
		p.Image = testenv.Busybox
	}
	return providers.Spec{
		Plan: p, Lifetime: time.Hour, Labels: map[string]string{providers.LabelRun: "run", providers.LabelOwner: "owner"},
	}
}

// Start starts a sandbox for a plan.
func Start(t testing.TB, provider providers.Provider, p plan.Plan) providers.Sandbox {
	t.Helper()
	sb, err := provider.Start(t.Context(), Spec(p))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sb.Close(context.Background())) })
	return sb
}

// Sh runs a script that must succeed, and returns what it printed.
func Sh(t testing.TB, sb providers.Sandbox, script string) string {
	t.Helper()
	var out bytes.Buffer
	exit, err := sb.Exec(t.Context(), providers.Command{Script: script, Stdout: &out})
	require.NoError(t, err)
	require.Zero(t, exit, out.String())
	return out.String()
}

// RequireFault checks an error's kind, whether it may pass, and a part of its message.
func RequireFault(t testing.TB, err error, kind plan.FaultKind, transient bool, message string) {
	t.Helper()
	require.ErrorContains(t, err, message)
	fault := plan.AsFault(err, plan.FaultInternal)
	require.Equal(t, kind, fault.Kind, err.Error())
	require.Equal(t, transient, fault.Transient, err.Error())
}
