package worker

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/envstate/testdata/fakequeue"
	"github.com/galley/galley/testdata/testenv"
)

// The dispatcher needs a static galley, so its tests are with those of the docker back end, in package envstate.
func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

func serve(t *testing.T) *fakequeue.Queue {
	queue := &fakequeue.Queue{}
	server := httptest.NewServer(queue)
	t.Cleanup(server.Close)
	t.Setenv("ANTHROPIC_BASE_URL", server.URL)
	t.Setenv("ANTHROPIC_ENVIRONMENT_ID", fakequeue.Environment)
	t.Setenv("ANTHROPIC_API_KEY", "not-for-the-worker") // the queue refuses a request that has it
	t.Chdir(t.TempDir())
	return queue
}

func claim(t *testing.T, work fakequeue.Work) *fakequeue.Item {
	work.Session = "sesn_1"
	item := serve(t).Add(work)
	t.Setenv(envWorkID, item.Seen().ID)
	t.Setenv(envSessionID, work.Session)
	t.Setenv(envWorkSecret, item.Secret())
	return item
}

func TestSessionNeedsOnlyItsToken(t *testing.T) {
	item := claim(t, fakequeue.Work{Command: "echo $((6 * 7)) $ANTHROPIC_WORK_SECRET"})
	require.NoError(t, RunSession(t.Context(), nil))
	seen := item.Seen()
	assert.Equal(t, "42", strings.TrimSpace(seen.Result))
	assert.Equal(t, seen.Token, seen.Bearers["stop"])
}

func TestSessionThatIsInterruptedStopsItsWork(t *testing.T) {
	item := claim(t, fakequeue.Work{Command: "sleep 600"})
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- RunSession(ctx, nil) }()
	item.Until(t, fakequeue.Streaming)
	interrupt()
	require.NoError(t, <-ended)
	assert.True(t, item.Seen().Force)
}

func TestSessionLeavesLostWorkAlone(t *testing.T) {
	item := claim(t, fakequeue.Work{LoseLease: true})
	require.NoError(t, RunSession(t.Context(), nil))
	assert.Equal(t, map[string]string{"heartbeat": item.Seen().Token}, item.Seen().Bearers)
}

func TestRefusedKeyEndsTheWorkerAndIsNotRepeated(t *testing.T) {
	serve(t)
	t.Setenv("ANTHROPIC_ENVIRONMENT_KEY", "wrong-9917")
	var log strings.Builder
	err := Run(t.Context(), Options{NoSandbox: true, StatusFile: "status.json", Log: &log})
	require.ErrorContains(t, err, "refused the worker with status 401 (invalid key [redacted])")
	status, err := os.ReadFile("status.json")
	require.NoError(t, err)
	assert.Contains(t, string(status), `"status":"Error"`)
	assert.Contains(t, log.String(), "invalid key [redacted]")
	assert.NotContains(t, log.String()+string(status), "wrong-9917")
}

func TestNegativeLimitIsRefused(t *testing.T) {
	serve(t)
	t.Setenv("ANTHROPIC_ENVIRONMENT_KEY", fakequeue.Key)
	require.ErrorContains(t, Run(t.Context(), Options{NoSandbox: true, MaxSessions: -1}), "cannot be negative")
}

func TestWithoutASandbox(t *testing.T) {
	item := serve(t).Add(fakequeue.Work{Session: "sesn_1", Command: "touch made"})
	t.Setenv("ANTHROPIC_ENVIRONMENT_KEY", fakequeue.Key)
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Run(ctx, Options{NoSandbox: true}) }()
	item.Until(t, fakequeue.Stopped)
	interrupt()
	require.NoError(t, <-ended)
	assert.FileExists(t, "made")
}

func TestHealthFollowsThePolls(t *testing.T) {
	h := &health{path: filepath.Join(t.TempDir(), "status.json")}
	for _, c := range []struct {
		kind         string
		status, ping int
	}{{"text/html", 200, 503}, {"application/json", 200, 200}, {"application/json", 529, 503}} {
		poll := httptest.NewRequest(http.MethodGet, "/v1/environments/e/work/poll", nil)
		reply, err := h.watchPolls(poll, func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: c.status, Header: http.Header{"Content-Type": {c.kind}}, Body: http.NoBody}, nil
		})
		require.NoError(t, err)
		reply.Body.Close()
		assert.HTTPStatusCode(t, h.ServeHTTP, http.MethodGet, "/ping", nil, c.ping, "%v", c)
	}
}

func TestOverfullSlotsMakeNoRoom(t *testing.T) {
	s := newSlots(1)
	s.take()
	s.take()
	s.free()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.False(t, s.wait(ctx))
	s.free()
	assert.True(t, s.wait(t.Context()))
}
