package modal_test

import (
	"os"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/cloudtest"
	"github.com/galley/galley/providers/modal/internal/fake"
)

// account is a fake whose sandboxes run nothing, for the tests of what is asked of it.
type account struct {
	*fake.Server
	cloudtest.Account[fake.Request]
}

func newAccount(t *testing.T, params plan.Params) account {
	service := cloudtest.NewService(t, cloudtest.NewIdle(0))
	server := fake.Serve(t, service)
	return account{server, cloudtest.OpenAccount[fake.Request](t, target, service, server.Env(), params)}
}

func TestResources(t *testing.T) {
	type size struct {
		milliCPU, milliCPUMax, memory, memoryMax uint32
		gpu                                      string
		gpus                                     uint32
	}
	a := newAccount(t, nil)
	for want, r := range map[size]plan.Resources{
		{}:                              {StorageMB: 10240},
		{1500, 1500, 1536, 1536, "", 0}: {CPU: 1.5, MemoryMB: 1536},
		{125, 125, 128, 128, "", 0}:     {CPU: 0.1, MemoryMB: 64},
		{0, 0, 256, 1024, "", 0}:        {MemoryMB: 256, MemoryLimitMB: 1024},
		{0, 0, 128, 512, "", 0}:         {MemoryLimitMB: 512},
		{gpu: "ANY", gpus: 1}:           {GPU: 1},
		{gpu: "A100-80GB", gpus: 2}:     {GPU: 2, GPUTypes: []string{"a100-80gb", "H100"}},
	} {
		sb, request := a.Start(t, plan.Plan{Resources: r})
		got := request.GetResources()
		assert.Equal(t, want, size{
			got.GetMilliCpu(), got.GetMilliCpuMax(), got.GetMemoryMb(), got.GetMemoryMbMax(),
			got.GetGpuConfig().GetGpuType(), got.GetGpuConfig().GetCount(),
		})
		listed, err := a.Provider.List(t.Context())
		require.NoError(t, err)
		require.Len(t, listed, 1, "either back end's sandboxes are listed")
		require.NoError(t, sb.Close(t.Context()))
	}

	_, err := a.Provider.Start(t.Context(), cloudtest.Spec(plan.Plan{Resources: plan.Resources{CPU: 1000}}))
	cloudtest.RequireFault(t, err, plan.FaultProvider, false,
		"creating the sandbox: modal answered InvalidArgument: The resources are out of bounds")
}

func TestLifetime(t *testing.T) {
	a := newAccount(t, nil)
	for given, want := range map[time.Duration]time.Duration{
		1500 * time.Millisecond: 2 * time.Second, 0: 24 * time.Hour, 25 * time.Hour: 24 * time.Hour,
	} {
		spec := cloudtest.Spec(plan.Plan{})
		spec.Lifetime = given
		sb, err := a.Provider.Start(t.Context(), spec)
		require.NoError(t, err)
		assert.Equal(t, want, a.Service.Find(sb.ID()).Lifetime)
		require.NoError(t, sb.Close(t.Context()))
	}
}

func TestSources(t *testing.T) {
	a := newAccount(t, nil)
	a.Published = map[string]string{"base:latest": "named", "im-123": "snapshotted"}
	_, request := a.Start(t, plan.Plan{Source: plan.Source{NamedImage: "base"}})
	assert.Equal(t, "named", request.Image)
	_, request = a.Start(t, plan.Plan{Source: plan.Source{Snapshot: "im-123"}})
	assert.Equal(t, "snapshotted", request.Image)

	for source, want := range map[plan.Source]string{
		{NamedImage: "base:v2"}: "getting the named_image base:v2: Image 'base:v2' not found",
		{Snapshot: "im-456"}:    "getting the snapshot im-456: Image 'im-456' not found",
	} {
		_, err := a.Provider.Start(t.Context(), cloudtest.Spec(plan.Plan{Source: source}))
		cloudtest.RequireFault(t, err, plan.FaultImage, false, want)
	}
}

func TestPrivateRegistries(t *testing.T) {
	a := newAccount(t, nil)
	a.Private = map[string]pb.RegistryAuthType{
		"registry.example/team/app:1":                        pb.RegistryAuthType_REGISTRY_AUTH_TYPE_STATIC_CREDS,
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com/app:1": pb.RegistryAuthType_REGISTRY_AUTH_TYPE_AWS,
		"us-east1-docker.pkg.dev/project/repo/app:1":         pb.RegistryAuthType_REGISTRY_AUTH_TYPE_GCP,
	}
	for image := range a.Private {
		with := func(secret string) plan.Plan {
			return plan.Plan{Source: plan.Source{Image: image}, ProviderParams: plan.Params{"registry_secret_name": secret}}
		}
		for secret, want := range map[string]string{"": "unauthorized", "other": "Secret 'other' not found"} {
			_, err := a.Provider.Start(t.Context(), cloudtest.Spec(with(secret)))
			cloudtest.RequireFault(t, err, plan.FaultImage, false, want)
		}
		a.Start(t, with("registry"))
	}
}

func TestParameters(t *testing.T) {
	params := plan.Params{
		"app_name": "evals", "environment_name": "staging", "region": "eu", "cloud": "aws", "runtime": "vm",
		"tags": map[string]any{"team": "research"},
	}
	a := newAccount(t, params)
	sb, request := a.Start(t, plan.Plan{ProviderParams: params})
	assert.Equal(t, []string{"ap-staging-evals", "aws", "vm"},
		[]string{request.AppID, request.GetCloudProviderStr(), request.GetRuntime()})
	assert.Equal(t, []string{"eu"}, request.GetSchedulerPlacement().GetRegions())
	assert.Subset(t, a.Service.Find(sb.ID()).Labels, map[string]string{"team": "research", providers.LabelRun: "run"})

	_, err := a.Provider.Check(t.Context(), providers.Spec{Plan: plan.Plan{ProviderParams: params}})
	require.NoError(t, err)
	_, err = a.Provider.Check(t.Context(), providers.Spec{Plan: plan.Plan{ProviderParams: plan.Params{"app_name": "other"}}})
	require.ErrorContains(t, err, "not in a recipe")
}

func TestNetwork(t *testing.T) {
	public, none := plan.Network{Mode: plan.Public}, plan.Network{Mode: plan.NoNetwork}
	listed := plan.Network{Mode: plan.Allowlist, AllowedHosts: []string{"*.example.com", "10.1.2.3", "10.2.0.9/16"}}
	requireAccess := func(r *fake.Request, kind pb.NetworkAccess_NetworkAccessType, entries ...string) {
		t.Helper()
		access := r.GetNetworkAccess()
		require.Equal(t, kind, access.GetNetworkAccessType())
		require.ElementsMatch(t, entries, append(access.GetAllowedCidrs(), access.GetAllowedDomains()...))
	}
	a := newAccount(t, nil)

	_, request := a.Start(t, plan.Plan{Network: public})
	requireAccess(request, pb.NetworkAccess_OPEN)
	_, request = a.Start(t, plan.Plan{Network: none})
	requireAccess(request, pb.NetworkAccess_BLOCKED)
	_, request = a.Start(t, plan.Plan{Network: listed})
	requireAccess(request, pb.NetworkAccess_ALLOWLIST, "10.1.2.3/32", "10.2.0.0/16", "*.example.com")

	sb, request := a.Start(t, plan.Plan{Network: none, Verifier: plan.Verifier{Network: public}})
	requireAccess(request, pb.NetworkAccess_ALLOWLIST)
	require.NoError(t, sb.(providers.NetworkSwitcher).SetNetwork(t.Context(), public))
	requireAccess(request, pb.NetworkAccess_ALLOWLIST, "0.0.0.0/0", "*")
	require.NoError(t, sb.(providers.NetworkSwitcher).SetNetwork(t.Context(), none))
	requireAccess(request, pb.NetworkAccess_ALLOWLIST)
}

func TestEachEndingHasItsKind(t *testing.T) {
	a := newAccount(t, nil)
	for ending, want := range map[cloudtest.Ending]plan.FaultKind{
		cloudtest.Expired: plan.FaultSandboxLost, cloudtest.Evicted: plan.FaultEvicted, cloudtest.OutOfMemory: plan.FaultOOM,
	} {
		sb, _ := a.Start(t, plan.Plan{})
		a.Service.Find(sb.ID()).End(ending)
		_, err := sb.Exec(t.Context(), providers.Command{Script: ":"})
		cloudtest.RequireFault(t, err, want, want != plan.FaultOOM, sb.ID())
	}
}

func TestASandboxThatIsShuttingDownIsLost(t *testing.T) {
	a := newAccount(t, nil)
	sb, _ := a.Start(t, plan.Plan{})
	a.ShuttingDown.Store(true)
	_, err := sb.Exec(t.Context(), providers.Command{Script: ":"})
	cloudtest.RequireFault(t, err, plan.FaultSandboxLost, true, "shutting down")
}

func TestOnlyModalsOwnImagesHaveIDsThatLast(t *testing.T) {
	a := newAccount(t, nil)
	a.Published = map[string]string{"base:latest": "any", "im-123": "any"}
	pulled, _ := a.Start(t, plan.Plan{})
	assert.Empty(t, pulled.(providers.ImageReporter).Images())
	named, got := a.Start(t, plan.Plan{Source: plan.Source{NamedImage: "base"}})
	assert.Equal(t, []providers.Image{{Name: "base", ID: got.GetImageId()}}, named.(providers.ImageReporter).Images())
	snapshot, got := a.Start(t, plan.Plan{Source: plan.Source{Snapshot: "im-123"}})
	assert.Equal(t, []providers.Image{{Name: "im-123", ID: got.GetImageId()}}, snapshot.(providers.ImageReporter).Images())
}

// The rate limit ends the SDK's own retries, so the next request has another idempotency key.
func TestALostCreateThatIsThenThrottledIsSwept(t *testing.T) {
	a := newAccount(t, nil)
	a.Service.Inject(cloudtest.Create, cloudtest.LoseReply, cloudtest.Throttle)
	_, err := a.Provider.Start(t.Context(), cloudtest.Spec(plan.Plan{}))
	cloudtest.RequireFault(t, err, plan.FaultProvider, true, "creating the sandbox")
	assert.Len(t, a.Service.All(), 1)
	assert.Empty(t, a.Service.Live())
}

func TestModalsOwnConfigFile(t *testing.T) {
	env := fake.Serve(t, cloudtest.NewService(t, cloudtest.NewIdle(0))).Env()
	env["MODAL_TOKEN_ID"], env["MODAL_TOKEN_SECRET"] = "", ""
	profile := "[mine]\r\ntoken_id = 'ak-test'\r\ntoken_secret = '" + cloudtest.Key + "'\r\nactive = true\r\n"
	require.NoError(t, os.WriteFile(env["MODAL_CONFIG_PATH"], []byte(profile), 0o600))
	_, err := target.Open(t, env, nil)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(env["MODAL_CONFIG_PATH"], []byte("[mine"), 0o600))
	_, err = target.Open(t, env, nil)
	require.ErrorContains(t, err, env["MODAL_CONFIG_PATH"])

	require.NoError(t, os.WriteFile(env["MODAL_CONFIG_PATH"], []byte("\ufeff"+profile), 0o600))
	_, err = target.Open(t, env, nil)
	require.ErrorContains(t, err, "byte order mark")
}

func TestAMissingVolumeIsRefusedBeforeTheRun(t *testing.T) {
	_, err := newAccount(t, nil).Provider.Check(t.Context(), cloudtest.Spec(plan.Plan{Mounts: map[string]plan.Mount{"/data": {Volume: "typo"}}}))
	cloudtest.RequireFault(t, err, plan.FaultProvider, false, "mounts./data: Volume 'typo' not found")
}
