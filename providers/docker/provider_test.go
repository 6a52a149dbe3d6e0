package docker_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker"
	"github.com/galley/galley/providers/docker/daemon"
	"github.com/galley/galley/providers/internal/cloudtest"
	"github.com/galley/galley/providers/internal/container"
	"github.com/galley/galley/providers/providertest"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

func TestSuite(t *testing.T) {
	testenv.Docker(t)
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			providertest.Run(t, providertest.Config{Driver: docker.Driver, Source: plan.Source{Image: image}, Volume: cloudtest.Volume(t)})
		})
	}
}

func open(t *testing.T) providers.Provider {
	t.Helper()
	testenv.Docker(t)
	provider, err := docker.Driver.Open(t.Context(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { provider.Close() })
	return provider
}

func connect(t *testing.T) *daemon.Daemon {
	t.Helper()
	testenv.Docker(t)
	d, err := daemon.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func specOf(image string) providers.Spec {
	return providers.Spec{
		Plan:   plan.Plan{Source: plan.Source{Image: image}},
		Labels: map[string]string{providers.LabelRun: "test-" + rand.Text()},
	}
}

func start(t *testing.T, provider providers.Provider, spec providers.Spec) providers.Sandbox {
	t.Helper()
	sb, err := provider.Start(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sb.Close(context.Background())) })
	return sb
}

func run(t *testing.T, sb providers.Sandbox, cmd providers.Command) string {
	t.Helper()
	var out bytes.Buffer
	cmd.Stdout = &out
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	_, err := sb.Exec(ctx, cmd)
	require.NoError(t, err)
	return strings.TrimSpace(out.String())
}

func sh(t *testing.T, sb providers.Sandbox, script string) string {
	t.Helper()
	return run(t, sb, providers.Command{Script: script})
}

func requireFault(t *testing.T, err error, kind plan.FaultKind, transient bool, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	fault := plan.AsFault(err, plan.FaultInternal)
	require.Equal(t, kind, fault.Kind, err.Error())
	require.Equal(t, transient, fault.Transient, err.Error())
}

func requireNothingLeft(t *testing.T, provider providers.Provider, spec providers.Spec) {
	t.Helper()
	all, err := provider.List(t.Context())
	require.NoError(t, err)
	for _, found := range all {
		require.NotEqual(t, spec.Labels[providers.LabelRun], found.Labels[providers.LabelRun])
	}
}

func TestResourcesBecomeLimits(t *testing.T) {
	provider, spec := open(t), specOf(testenv.Busybox)
	spec.Plan.Resources = plan.Resources{CPU: 0.5, MemoryMB: 256, MemoryLimitMB: 384}
	sb := start(t, provider, spec)
	found, err := connect(t).ContainerInspect(t.Context(), sb.ID())
	require.NoError(t, err)
	assert.EqualValues(t, 500_000_000, found.HostConfig.NanoCPUs)
	assert.EqualValues(t, 256<<20, found.HostConfig.MemoryReservation)
	assert.Equal(t, fmt.Sprint(384<<20), sh(t, sb, "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null"))
}

func TestProcessesAreLimited(t *testing.T) {
	provider, spec := open(t), specOf(testenv.Busybox)
	const show = "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2>/dev/null"
	assert.Regexp(t, `^\d{4,}$`, sh(t, start(t, provider, spec), show))
	spec.Plan.ProviderParams = plan.Params{"pids_limit": 0}
	assert.Equal(t, "max", sh(t, start(t, provider, spec), show))

	spec.Plan.ProviderParams = plan.Params{"pids_limit": 40}
	sb := start(t, provider, spec)
	assert.Contains(t, sh(t, sb, "for i in $(seq 60); do sleep 600 >/dev/null 2>&1 & done"), "can't fork")
	require.NoError(t, sb.Kill(t.Context()))
	assert.Equal(t, "40", sh(t, sb, show))
}

func TestCheckSaysWhatTheEngineCannotGive(t *testing.T) {
	provider, spec := open(t), specOf(testenv.Busybox)
	spec.Plan.Resources = plan.Resources{CPU: 4096}
	warnings, err := provider.Check(t.Context(), spec)
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "the plan has 4096 CPUs, but the Docker engine has only")
	assert.Equal(t, "runs", sh(t, start(t, provider, spec), "echo runs"))

	spec.Plan.Resources = plan.Resources{GPU: 1}
	_, err = provider.Check(t.Context(), spec)
	assert.ErrorContains(t, err, "no GPU to give")
}

func TestNetworkModes(t *testing.T) {
	provider, spec := open(t), specOf(testenv.Busybox)
	address := sh(t, start(t, provider, spec), "echo hello >/tmp/index.html; httpd -p 8080 -h /tmp; hostname -i")
	fetch := "wget -qO- http://" + address + ":8080/ 2>/dev/null || echo unreachable"
	assert.Equal(t, "hello", sh(t, start(t, provider, spec), fetch))

	spec.Plan.Network.Mode = plan.NoNetwork
	sb := start(t, provider, spec)
	assert.Equal(t, "unreachable", sh(t, sb, fetch))
	require.NoError(t, sb.(providers.NetworkSwitcher).SetNetwork(t.Context(), plan.Network{Mode: plan.Public}))
	assert.Equal(t, "hello", sh(t, sb, fetch))
	require.NoError(t, sb.(providers.NetworkSwitcher).SetNetwork(t.Context(), plan.Network{Mode: plan.NoNetwork}))
	assert.Equal(t, "unreachable", sh(t, sb, fetch))
}

func TestNoVariableHidesAProcessFromKill(t *testing.T) {
	sb := start(t, open(t), specOf(testenv.Busybox))
	sh(t, sb, "env -i "+container.Carrier+"=1 setsid sleep 777 >/dev/null 2>&1 &")
	sh(t, sb, "until ps | grep -v setsid | grep -q '[s]leep 777'; do sleep 0.1; done")
	require.NoError(t, sb.Kill(t.Context()))
	assert.NotContains(t, sh(t, sb, "ps"), "sleep 777")
}

func TestACommandWhoseStatusIsLostDidNotSucceed(t *testing.T) {
	exit, err := start(t, open(t), specOf(testenv.Busybox)).Exec(t.Context(), providers.Command{Script: "kill -9 $PPID; exit 3"})
	require.NoError(t, err)
	assert.Equal(t, providers.Exit{Code: 137}, exit)
}

// engineProxy passes requests on to the test engine.
func engineProxy(t *testing.T) http.Handler {
	socket := strings.TrimPrefix(testenv.Docker(t), "unix://")
	engine := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	engine.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	engine.ErrorLog = log.New(io.Discard, "", 0)
	return engine
}

func TestALostCreateReplyLeavesNoContainer(t *testing.T) {
	engine := engineProxy(t)
	created := httptest.NewRecorder()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/containers/create") {
			engine.ServeHTTP(created, r)
			panic(http.ErrAbortHandler)
		}
		engine.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	t.Setenv("DOCKER_HOST", "tcp://"+proxy.Listener.Addr().String())

	provider, spec := open(t), specOf(testenv.Busybox)
	_, err := provider.Start(t.Context(), spec)
	requireFault(t, err, plan.FaultProvider, true, "creating the container")
	requireNothingLeft(t, provider, spec)
	proxy.Close()
	assert.Equal(t, http.StatusCreated, created.Code)
}

func TestTheEngineIsFoundAsTheDockerCommandFindsIt(t *testing.T) {
	host := testenv.Docker(t)
	missing := "unix://" + t.TempDir() + "/none.sock"
	stored := func(name string) string {
		return fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name)))
	}
	const meta = `{"Name": %q, "Metadata": {}, "Endpoints": {"docker": {"Host": %q}}}`
	t.Setenv("DOCKER_CONFIG", testenv.Write(t, map[string]string{
		"config.json":  `{"currentContext": "rig"}`,
		stored("rig"):  fmt.Sprintf(meta, "rig", host),
		stored("dead"): fmt.Sprintf(meta, "dead", missing),
	}))

	t.Setenv("DOCKER_HOST", "")
	assert.Equal(t, host, connect(t).DaemonHost(), "the current context")
	for name, want := range map[string]string{"dead": "none.sock", "unheard-of": `the Docker context "unheard-of"`} {
		t.Setenv("DOCKER_CONTEXT", name)
		_, err := daemon.Connect(t.Context())
		require.ErrorContains(t, err, want)
	}
	t.Setenv("DOCKER_HOST", host)
	assert.Equal(t, host, connect(t).DaemonHost(), "DOCKER_HOST beats any context")
}
