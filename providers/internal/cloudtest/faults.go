package cloudtest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/testenv"
)

// Faults checks what the driver makes of a service that goes wrong. After each fault, no sandbox may be left.
func (c Target) Faults(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *Service, providers.Provider){
		"a rate limit is waited out":           rateLimit,
		"a wait ends with its context":         endlessRateLimit,
		"a full quota is waited out":           fullQuota,
		"a lost create makes one sandbox":      lostCreate,
		"a create that never answers is swept": createNeverAnswers,
		"no command runs twice":                lostReplies,
		"a port's bytes come once":             lostRepliesOnAPort,
		"a slow start is waited for":           slowStart,
		"a start that is given up is undone":   abandonedStart,
		"a sandbox vanishes between commands":  vanishes,
		"a stall is witnessed":                 stall,
		"a sandbox expires by itself":          expires,
		"an unknown image is not tried again":  unknownImage,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewService(t, Docker(t))
			t.Cleanup(func() { assert.Empty(t, s.Live(), "sandboxes were left") })
			test(t, s, c.Connect(t, s, nil))
		})
	}
	t.Run("twenty tasks cause one pull", c.onePull)
	t.Run("a wrong key is named and not tried again", c.wrongKey)
	t.Run("a missing key is named", c.missingKey)
}

func rateLimit(t *testing.T, s *Service, p providers.Provider) {
	for _, call := range []Call{Create, Exec, Delete} {
		s.Inject(call, Throttle, Throttle)
	}
	sb := Start(t, p, plan.Plan{})
	assert.Equal(t, "ran\n", Sh(t, sb, "echo ran"))
	require.NoError(t, sb.Close(t.Context()))
	for _, call := range []Call{Create, Exec, Delete} {
		came := s.Arrivals(call)
		assert.GreaterOrEqual(t, came[2].Sub(came[0]), 2*RetryAfter)
	}
	assert.Len(t, s.Arrivals(Create), 3)
}

func endlessRateLimit(t *testing.T, s *Service, p providers.Provider) {
	s.Inject(Create, slices.Repeat([]Fault{Throttle}, 1000)...)
	ctx, cancel := context.WithCancel(t.Context())
	spec := Spec(plan.Plan{})
	spec.Progress = func(text string) {
		if strings.HasPrefix(text, "waiting") {
			cancel()
		}
	}
	_, err := p.Start(ctx, spec)
	require.ErrorIs(t, err, context.Canceled)
	RequireFault(t, err, plan.FaultProvider, true, "while waiting")
	assert.Equal(t, RetryAfter, plan.AsFault(err, "").RetryAfter)
}

func fullQuota(t *testing.T, s *Service, p providers.Provider) {
	s.Quota = 1
	first := Start(t, p, plan.Plan{})
	spec := Spec(plan.Plan{})
	spec.Progress = func(text string) {
		if strings.HasPrefix(text, "waiting") {
			assert.Contains(t, text, "limit")
			assert.NoError(t, first.Close(t.Context()))
		}
	}
	second, err := p.Start(t.Context(), spec)
	require.NoError(t, err)
	require.NoError(t, second.Close(t.Context()))
}

func lostCreate(t *testing.T, s *Service, p providers.Provider) {
	s.Inject(Create, LoseReply, Fail)
	s.Inject(Delete, LoseReply)
	assert.Equal(t, "ran\n", Sh(t, Start(t, p, plan.Plan{}), "echo ran"))
	assert.Len(t, s.All(), 1)
}

func createNeverAnswers(t *testing.T, s *Service, p providers.Provider) {
	s.Inject(Create, slices.Repeat([]Fault{LoseReply}, 1000)...)
	_, err := p.Start(until(t, func() bool { return len(s.Arrivals(Create)) > 2 }), Spec(plan.Plan{}))
	require.Error(t, err)
	assert.Len(t, s.All(), 1)
}

func lostReplies(t *testing.T, s *Service, p providers.Provider) {
	sb := Start(t, p, plan.Plan{})
	s.Inject(Exec, LoseReply, Fail, LoseReply, None, LoseReply)
	s.Inject(Input, LoseReply, Throttle, None, LoseReply)
	s.Inject(Output, LoseReply, LoseReply, LoseReply)
	var input, out bytes.Buffer
	for i := range 500_000 {
		fmt.Fprintln(&input, i)
	}
	want := sha256.Sum256(input.Bytes())
	exit, err := sb.Exec(t.Context(), providers.Command{Script: "echo ran >>/runs; cat; exit 3", Stdin: &input, Stdout: &out})
	require.NoError(t, err)
	assert.Equal(t, 3, exit.Code)
	assert.Equal(t, want, sha256.Sum256(out.Bytes()), "every byte came, once")
	s.Inject(Input, LoseReply, Fail, LoseReply) // a short command may travel in another way than a long one
	s.Inject(Exec, LoseReply)
	assert.Equal(t, "ran\nagain\n", Sh(t, sb, "echo again >>/runs; cat /runs"))
	assert.Equal(t, "ran\nagain\n", Sh(t, sb, "cat /runs"))
}

func lostRepliesOnAPort(t *testing.T, s *Service, p providers.Provider) {
	sb := Start(t, p, plan.Plan{})
	l, err := sb.(providers.Listener).Listen(t.Context())
	require.NoError(t, err)
	defer l.Close()
	Sh(t, sb, fmt.Sprintf("nc 127.0.0.1 %d -e cat >/dev/null 2>&1 &", l.Addr().(*net.TCPAddr).Port))
	echo, err := l.Accept()
	require.NoError(t, err)
	require.NoError(t, echo.SetDeadline(time.Now().Add(2*time.Minute)))
	for _, call := range []Call{Exec, Input, Output} {
		s.Inject(call, LoseReply, None, LoseReply, Throttle, None, LoseReply)
	}
	for i := range 5 {
		fmt.Fprintln(echo, i)
		var got int
		_, err := fmt.Fscanln(echo, &got)
		require.NoError(t, err)
		require.Equal(t, i, got)
	}

	// A stream of tokens does not cost a call for each.
	before := len(s.Arrivals())
	const tokens = 2000
	for range tokens {
		fmt.Fprint(echo, "token")
	}
	_, err = io.ReadFull(echo, make([]byte, tokens*len("token")))
	require.NoError(t, err)
	assert.Less(t, len(s.Arrivals())-before, tokens/10)
}

func slowStart(t *testing.T, s *Service, p providers.Provider) {
	s.StartTime = 2 * time.Second
	assert.Equal(t, "ran\n", Sh(t, Start(t, p, plan.Plan{}), "echo ran"))
	assert.Len(t, s.Arrivals(Create), 1)
}

func abandonedStart(t *testing.T, s *Service, p providers.Provider) {
	s.StartTime = 3 * time.Second
	_, err := p.Start(until(t, func() bool { return len(s.All()) > 0 }), Spec(plan.Plan{}))
	require.ErrorIs(t, err, context.Canceled)
}

func vanishes(t *testing.T, s *Service, p providers.Provider) {
	sb := Start(t, p, plan.Plan{})
	require.NoError(t, sb.(providers.Witness).Disturbed(t.Context()))
	s.Find(sb.ID()).End(Deleted)
	RequireFault(t, sb.(providers.Witness).Disturbed(t.Context()), plan.FaultSandboxLost, true, sb.ID())
	_, err := sb.Exec(t.Context(), providers.Command{Script: ":"})
	RequireFault(t, err, plan.FaultSandboxLost, true, sb.ID())
}

func stall(t *testing.T, s *Service, p providers.Provider) {
	sb := Start(t, p, plan.Plan{})
	began := time.Now()
	s.Inject(Exec, Throttle, Throttle)
	s.Inject(Input, Throttle, Throttle) // which is how a command starts in a channel
	Sh(t, sb, "sleep 1")
	stalled := sb.(providers.Witness).Stalled(began)
	assert.GreaterOrEqual(t, stalled, 2*RetryAfter)
	assert.Zero(t, sb.(providers.Witness).Stalled(time.Now()))
}

func expires(t *testing.T, s *Service, p providers.Provider) {
	spec := Spec(plan.Plan{})
	spec.Lifetime = time.Hour + 1500*time.Millisecond
	sb, err := p.Start(t.Context(), spec)
	require.NoError(t, err)
	s.Pass(spec.Lifetime)
	assert.Equal(t, "alive\n", Sh(t, sb, "echo alive"), "the lifetime is rounded up, and there is no idle stop")
	s.Pass(spec.Lifetime + time.Minute)
	_, err = sb.Exec(t.Context(), providers.Command{Script: ":"})
	RequireFault(t, err, plan.FaultSandboxLost, true, sb.ID())
	require.NoError(t, sb.Close(t.Context()))
}

func unknownImage(t *testing.T, s *Service, p providers.Provider) {
	const image = "localhost:1/missing:1"
	for range 2 {
		_, err := p.Start(t.Context(), Spec(plan.Plan{Source: plan.Source{Image: image}}))
		RequireFault(t, err, plan.FaultImage, false, image)
		assert.Contains(t, err.Error(), "manifest unknown")
	}
	assert.Equal(t, 1, s.Pulls(image))
}

func (c Target) onePull(t *testing.T) {
	s := NewService(t, NewIdle(0))
	p := c.Connect(t, s, nil)
	var group errgroup.Group
	for range 20 {
		group.Go(func() error {
			sb, err := p.Start(t.Context(), Spec(plan.Plan{}))
			if err != nil {
				return err
			}
			return sb.Close(t.Context())
		})
	}
	require.NoError(t, group.Wait())
	assert.Equal(t, 1, s.Pulls(testenv.Busybox))
}

func (c Target) wrongKey(t *testing.T) {
	s := NewService(t, NewIdle(0))
	env := c.Serve(t, s)
	env[c.KeyVariable] = "wrongword-4821"
	_, err := c.Open(t, env, nil)
	require.ErrorContains(t, err, c.KeyVariable)
	assert.NotContains(t, err.Error(), "wrongword")
	assert.Len(t, s.Arrivals(), 1)
}

func (c Target) missingKey(t *testing.T) {
	s := NewService(t, NewIdle(0))
	env := c.Serve(t, s)
	env[c.KeyVariable] = ""
	_, err := c.Open(t, env, nil)
	require.ErrorContains(t, err, "no credentials")
	require.ErrorContains(t, err, c.KeyVariable)
	assert.Empty(t, s.Arrivals())
}

// until returns a context that ends once the condition holds, or plainly never will.
func until(t *testing.T, condition func() bool) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	go func() {
		defer cancel()
		for ctx.Err() == nil && !condition() {
			time.Sleep(5 * time.Millisecond)
		}
	}()
	return ctx
}
