package docker_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker"
	"github.com/galley/galley/testdata/testenv"
)

// serve answers the HTTP requests that a sandbox makes to the port that it returns.
func serve(t testing.TB, sb providers.Sandbox) (net.Listener, string) {
	l, err := sb.(providers.Listener).Listen(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	go http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with l
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "served")
	}))
	return l, strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func requireServed(t *testing.T, sb providers.Sandbox, port string) {
	t.Helper()
	require.Equal(t, "served", sh(t, sb, "until wget -qO- http://127.0.0.1:"+port+" 2>/dev/null; do sleep 0.1; done"))
}

func TestAPortOutlivesWhatCommandsDo(t *testing.T) {
	spec := specOf(testenv.Busybox)
	spec.Plan.Resources.MemoryMB = 128
	sb := start(t, open(t), spec)
	_, port := serve(t, sb)

	exit, err := sb.Exec(t.Context(), providers.Command{Script: "dd if=/dev/zero of=/dev/null bs=400M count=1; true"})
	require.NoError(t, err)
	assert.Equal(t, providers.Exit{OOM: true}, exit)
	requireServed(t, sb, port)

	sh(t, sb, "rm -r /tmp; kill -9 -1")
	requireServed(t, sb, port)
}

func startBehindGate(t *testing.T) (*testenv.Gate, providers.Sandbox) {
	gate := testenv.GateToDocker(t)
	provider, err := docker.Driver.Open(t.Context(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { provider.Close() })
	return gate, start(t, provider, specOf(testenv.Busybox))
}

// mend returns once the client has found out that its idle connections were cut.
func mend(t *testing.T, gate *testenv.Gate, sb providers.Sandbox) {
	gate.Mend()
	require.Eventually(t, func() bool {
		_, err := sb.Exec(t.Context(), providers.Command{Script: ":"})
		return err == nil
	}, time.Minute, 10*time.Millisecond)
}

func TestAPortOutlivesADroppedConnection(t *testing.T) {
	gate, sb := startBehindGate(t)
	l, port := serve(t, sb)
	gate.Cut()
	mend(t, gate, sb)
	requireServed(t, sb, port)

	require.NoError(t, l.Close())
	n, err := sb.Processes(t.Context())
	require.NoError(t, err)
	assert.Zero(t, n)
}

// The engine ends a process's input when its client goes, as it does when galley is killed.
func TestTheRelayEndsWithGalley(t *testing.T) {
	gate, sb := startBehindGate(t)
	l, _ := serve(t, sb)
	gate.Cut()
	l.Close() // which can do nothing in the sandbox
	mend(t, gate, sb)
	sh(t, sb, "while grep -qs ^galley-relay /proc/[0-9]*/comm; do sleep 0.1; done")
}

// roundTrips posts a body $N times on one connection.
const roundTrips = `perl -MIO::Socket::INET -MSocket=IPPROTO_TCP,TCP_NODELAY -e '
	my $s = IO::Socket::INET->new("127.0.0.1:$ENV{PORT}") or die $!;
	$s->setsockopt(IPPROTO_TCP, TCP_NODELAY, 1);
	my $request = "POST / HTTP/1.1\r\nHost: galley\r\nContent-Length: 100000\r\n\r\n" . "x" x 100000;
	$| = 1;
	print "connected";
	for (1 .. $ENV{N}) {
		syswrite($s, $request) == length $request or die $!;
		my $reply = "";
		sysread($s, $reply, 4096, length $reply) or die $! until $reply =~ /served$/;
	}'`

func startForBenchmark(b *testing.B) providers.Sandbox {
	testenv.Docker(b)
	provider, err := docker.Driver.Open(b.Context(), nil)
	require.NoError(b, err)
	b.Cleanup(func() { provider.Close() })
	sb, err := provider.Start(b.Context(), specOf(testenv.Debian))
	require.NoError(b, err)
	b.Cleanup(func() { sb.Close(context.Background()) })
	return sb
}

// BenchmarkRoundTrip is an HTTP call with a body of 100 KB, from a sandbox to galley.
func BenchmarkRoundTrip(b *testing.B) {
	sb := startForBenchmark(b)
	l, port := serve(b, sb)
	defer l.Close()

	said := &startsTimer{b: b}
	exit, err := sb.Exec(b.Context(), providers.Command{
		Script: roundTrips, Env: map[string]string{"PORT": port, "N": strconv.Itoa(b.N)}, Stdout: said,
	})
	b.StopTimer()
	require.NoError(b, err)
	require.Zero(b, exit, said.text)
}

// startsTimer times a command from when it first prints.
type startsTimer struct {
	b    *testing.B
	text string
}

func (s *startsTimer) Write(p []byte) (int, error) {
	if s.text == "" {
		s.b.ResetTimer()
	}
	s.text += string(p)
	return len(p), nil
}
