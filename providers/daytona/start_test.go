package daytona_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/daytona/internal/fake"
	"github.com/galley/galley/providers/internal/cloudtest"
)

type account struct {
	*fake.Server
	cloudtest.Account[fake.Request]
}

func newAccount(t *testing.T, machines cloudtest.Machines) account {
	service := cloudtest.NewService(t, machines)
	server := fake.Serve(t, service)
	return account{server, cloudtest.OpenAccount[fake.Request](t, target, service, server.Env(), nil)}
}

func TestResourcesAreRoundedUp(t *testing.T) {
	a := newAccount(t, cloudtest.NewIdle(0))
	for want, r := range map[[4]int64]plan.Resources{
		{}:            {},
		{1, 1, 1, 0}:  {CPU: 0.5, MemoryMB: 512, StorageMB: 1},
		{2, 2, 10, 0}: {CPU: 2, MemoryMB: 1536, StorageMB: 10240},
		{0, 4, 0, 0}:  {MemoryMB: 1024, MemoryLimitMB: 4096},
		{0, 0, 0, 1}:  {GPU: 1},
	} {
		_, got := a.Start(t, plan.Plan{Resources: r})
		assert.Equal(t, want, [4]int64{got.CPU, got.Memory, got.Disk, got.GPU})
	}
	_, got := a.Start(t, plan.Plan{Resources: plan.Resources{GPU: 1, GPUTypes: []string{"A100", "h200", "H100"}}})
	assert.Equal(t, []string{"H200", "H100"}, got.GPUType)

	before := len(a.Service.Arrivals(cloudtest.Create))
	_, err := a.Provider.Start(t.Context(), cloudtest.Spec(plan.Plan{Resources: plan.Resources{CPU: 8}}))
	cloudtest.RequireFault(t, err, plan.FaultProvider, false, "exceeds maximum allowed per sandbox")
	assert.Len(t, a.Service.Arrivals(cloudtest.Create), before+1, "it is neither shrunk nor tried again")
}

func TestASandboxThatCanNeverFitIsNotWaitedFor(t *testing.T) {
	for kind, c := range map[string]struct {
		total int64
		plan.Resources
	}{
		"GPU": {0, plan.Resources{GPU: 1}}, "CPU": {0, plan.Resources{}},
		"memory": {4, plan.Resources{MemoryMB: 4097}}, "disk": {9, plan.Resources{StorageMB: 10240}},
	} {
		a := newAccount(t, cloudtest.NewIdle(0))
		a.Totals = map[string]int64{kind: c.total}
		ctx, cancel := context.WithCancel(t.Context())
		spec := cloudtest.Spec(plan.Plan{Resources: c.Resources})
		spec.Progress = func(string) { cancel() }
		_, err := a.Provider.Start(ctx, spec)
		cloudtest.RequireFault(t, err, plan.FaultProvider, false, "more than your whole "+kind+" quota")
		cancel()
	}
}

func TestSnapshot(t *testing.T) {
	a := newAccount(t, cloudtest.NewIdle(0))
	a.Snapshots = map[string]string{"ready": "any"}
	_, got := a.Start(t, plan.Plan{Source: plan.Source{Snapshot: "ready"}, Resources: plan.Resources{CPU: 2}})
	assert.Equal(t, "ready", got.Snapshot)

	_, err := a.Provider.Start(t.Context(), cloudtest.Spec(plan.Plan{Source: plan.Source{Snapshot: "other"}}))
	cloudtest.RequireFault(t, err, plan.FaultImage, false, "Snapshot other not found")
}

func TestASnapshotThatIsMadeAgainHasAnotherID(t *testing.T) {
	a := newAccount(t, cloudtest.NewIdle(0))
	const name = "team/ready:1"
	for _, image := range []string{"old", "new"} {
		a.Snapshots = map[string]string{name: image}
		sb, _ := a.Start(t, plan.Plan{Source: plan.Source{Snapshot: name}})
		assert.Equal(t, []providers.Image{{Name: name, ID: "snapshot-of-" + image}}, sb.(providers.ImageReporter).Images())
	}
	pulled, _ := a.Start(t, plan.Plan{})
	assert.Empty(t, pulled.(providers.ImageReporter).Images())
}

func TestALostCreateThatFillsTheQuotaIsFound(t *testing.T) {
	a := newAccount(t, cloudtest.NewIdle(0))
	a.Service.Quota = 1
	a.Service.Inject(cloudtest.Create, cloudtest.LoseReply)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	spec := cloudtest.Spec(plan.Plan{})
	spec.Progress = func(text string) {
		if strings.HasPrefix(text, "waiting") { // for room that only its own sandbox could give up
			cancel()
		}
	}
	sb, err := a.Provider.Start(ctx, spec)
	require.NoError(t, err)
	assert.Len(t, a.Service.All(), 1)
	require.NoError(t, sb.Close(t.Context()))
}

func TestSettings(t *testing.T) {
	t.Setenv("DAYTONA_TARGET", "eu\r\n")
	a := newAccount(t, cloudtest.NewIdle(0))
	_, got := a.Start(t, plan.Plan{Env: map[string]string{"KEY": "secret"}})
	assert.Equal(t, "eu", got.Target)
	assert.Empty(t, got.Env, "the organisation could read it")
	assert.Equal(t, []int64{0, 0, 60}, []int64{got.AutoStopInterval, got.AutoDeleteInterval, got.TTLMinutes})

	_, got = a.Start(t, plan.Plan{ProviderParams: plan.Params{"target": "us", "labels": map[string]any{"team": "research"}}})
	assert.Equal(t, "us", got.Target)
	assert.Equal(t, map[string]string{"team": "research", providers.LabelRun: "run", providers.LabelOwner: "owner"}, got.Labels)
}

func TestCredentials(t *testing.T) {
	env := newAccount(t, cloudtest.NewIdle(0)).Env()
	address := env["DAYTONA_API_URL"]
	for want, given := range map[string]map[string]string{
		"":                        {"DAYTONA_API_KEY": cloudtest.Key + "\r\n", "DAYTONA_API_URL": address + "/"},
		"DAYTONA_ORGANIZATION_ID": {"DAYTONA_JWT_TOKEN": "jwt", "DAYTONA_API_URL": address},
		"want an address":         {"DAYTONA_API_KEY": cloudtest.Key, "DAYTONA_API_URL": "localhost:1/api"},
		"DAYTONA_API_URL":         {"DAYTONA_API_KEY": cloudtest.Key, "DAYTONA_API_URL": address + "/wrong"},
	} {
		if _, err := target.Open(t, given, nil); want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
	_, err := target.Open(t, map[string]string{
		"DAYTONA_JWT_TOKEN": "jwt", "DAYTONA_ORGANIZATION_ID": "organization", "DAYTONA_API_URL": address,
	}, nil)
	require.NoError(t, err)
}

var (
	public    = plan.Network{Mode: plan.Public}
	noNetwork = plan.Network{Mode: plan.NoNetwork}
	addresses = plan.Network{Mode: plan.Allowlist, AllowedHosts: []string{"10.1.2.3", "10.2.0.0/16"}}
	names     = plan.Network{Mode: plan.Allowlist, AllowedHosts: []string{"a.example", "*.b.example"}}
)

func TestNetwork(t *testing.T) {
	a := newAccount(t, cloudtest.NewIdle(0))
	wanted := map[*plan.Network]fake.Network{
		&public: {}, &noNetwork: {NetworkBlockAll: true}, {Mode: plan.Allowlist}: {NetworkBlockAll: true},
		&addresses: {NetworkAllowList: "10.1.2.3/32,10.2.0.0/16"}, &names: {DomainAllowList: "a.example,*.b.example"},
	}
	for first := range wanted {
		for second := range wanted {
			sb, got := a.Start(t, plan.Plan{Network: *first})
			assert.Equal(t, wanted[first], got.Network)
			require.NoError(t, sb.(providers.NetworkSwitcher).SetNetwork(t.Context(), *second))
			assert.Equal(t, wanted[second], got.Network)
		}
	}

	a.LowTier = true
	sb, _ := a.Start(t, plan.Plan{Network: noNetwork})
	err := sb.(providers.NetworkSwitcher).SetNetwork(t.Context(), public)
	cloudtest.RequireFault(t, err, plan.FaultProvider, false, "cannot be overridden")
}

func TestListReadsEveryPage(t *testing.T) {
	a := newAccount(t, cloudtest.NewIdle(0))
	for i := range 450 {
		sb := &cloudtest.Sandbox{Request: &fake.Request{}}
		if i%2 == 0 {
			sb.Labels = map[string]string{providers.LabelRun: "run"}
		}
		require.NoError(t, a.Service.Create(sb))
	}
	listed, err := a.Provider.List(t.Context())
	require.NoError(t, err)
	assert.Len(t, listed, 225)
}

func TestCallsArePaced(t *testing.T) {
	s := cloudtest.NewService(t, cloudtest.NewIdle(0))
	began := time.Now()
	p := target.Connect(t, s, plan.Params{"calls_per_minute": 600})
	for range 28 {
		_, err := p.List(t.Context())
		require.NoError(t, err)
	}
	assert.Greater(t, time.Since(began), time.Second, "19 calls go at once, and the rest at under 10 a second")
}

func TestAStoppedSandboxIsLostAndStillDeleted(t *testing.T) {
	a := newAccount(t, cloudtest.NewIdle(0))
	sb, _ := a.Start(t, plan.Plan{})
	fake.Stop(a.Service.Find(sb.ID()))
	_, err := sb.Exec(t.Context(), providers.Command{Script: ":"})
	cloudtest.RequireFault(t, err, plan.FaultSandboxLost, true, "it is stopped")
	require.NoError(t, sb.Close(t.Context()))
	assert.Empty(t, a.Service.Live())
}

func TestASandboxThatIsGoneBeforeDaytonaKnowsIsLost(t *testing.T) {
	a := newAccount(t, cloudtest.NewIdle(0))
	a.Record = func(e fake.Exchange) {
		if a.Unreachable.Load() && e.Route == "GET /api/sandbox/{id}" { // which has just said that it is started
			fake.Stop(a.Service.All()[0])
		}
	}
	sb, _ := a.Start(t, plan.Plan{})
	a.Unreachable.Store(true)
	_, err := sb.Exec(t.Context(), providers.Command{Script: ":"})
	cloudtest.RequireFault(t, err, plan.FaultSandboxLost, true, "it is stopped")
}

func TestAnImageThatDoesNotRunAsRoot(t *testing.T) {
	t.Parallel()
	a := newAccount(t, cloudtest.Docker(t))
	for range 2 {
		sb, _ := a.Start(t, plan.Plan{Source: plan.Source{Image: cloudtest.NotRoot}, Workdir: "/work"})
		assert.Equal(t, "4821 4822\n", cloudtest.Sh(t, sb, "touch file && echo $(id -u) $(id -g)"))
	}
	assert.Len(t, a.Service.All(), 3, "one more sandbox finds the user out, once")
	assert.Len(t, a.Service.Live(), 2)

	a.Snapshots = map[string]string{"plain": cloudtest.NotRoot}
	_, err := a.Provider.Start(t.Context(), cloudtest.Spec(plan.Plan{Source: plan.Source{Snapshot: "plain"}}))
	cloudtest.RequireFault(t, err, plan.FaultImage, false, "USER root")
}

func TestAMissingVolumeIsRefusedBeforeTheRun(t *testing.T) {
	_, err := newAccount(t, cloudtest.NewIdle(0)).Provider.Check(t.Context(), cloudtest.Spec(plan.Plan{Mounts: map[string]plan.Mount{"/data": {Volume: "typo"}}}))
	cloudtest.RequireFault(t, err, plan.FaultProvider, false, "daytona has no volume typo")
}
