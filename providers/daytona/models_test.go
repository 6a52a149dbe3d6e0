package daytona_test

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/daytona/internal/fake"
	"github.com/galley/galley/providers/internal/cloudtest"
	"github.com/galley/galley/providers/internal/settings"
	"github.com/galley/galley/testdata/testenv"
)

// TestOfficialModels holds the driver's requests and the fake's replies to Daytona's own generated clients.
func TestOfficialModels(t *testing.T) {
	python := testenv.Need(t, "GALLEY_TEST_DAYTONA_PYTHON", "a Python with Daytona's API clients")
	t.Parallel()
	volume := cloudtest.Volume(t)
	a := newAccount(t, cloudtest.Docker(t))
	a.Service.Volumes = []string{volume}
	a.Snapshots = map[string]string{"ready": testenv.Busybox}
	var mu sync.Mutex
	var exchanges bytes.Buffer
	a.Record = func(e fake.Exchange) {
		mu.Lock()
		defer mu.Unlock()
		assert.NoError(t, json.NewEncoder(&exchanges).Encode(e))
	}

	sb, _ := a.Start(t, plan.Plan{
		Resources: plan.Resources{CPU: 1.5, MemoryMB: 512, StorageMB: 2048, GPU: 1, GPUTypes: settings.DaytonaGPUs},
		Network:   addresses, ProviderParams: plan.Params{"target": "eu"}, Mounts: map[string]plan.Mount{"/data": {Volume: volume}},
	})
	cloudtest.Sh(t, sb, ": "+strings.Repeat("long ", 20_000))
	require.NoError(t, sb.(providers.NetworkSwitcher).SetNetwork(t.Context(), names))
	a.Start(t, plan.Plan{Source: plan.Source{Snapshot: "ready"}, Network: noNetwork})
	_, err := a.Provider.Start(t.Context(), cloudtest.Spec(plan.Plan{Source: plan.Source{Image: "localhost:1/missing"}}))
	require.Error(t, err)
	_, err = a.Provider.Start(t.Context(), cloudtest.Task(t, map[string]string{"environment/Dockerfile": "FROM scratch\nCOPY . missing /\n"}))
	require.Error(t, err)
	_, err = a.Provider.List(t.Context())
	require.NoError(t, err)

	mu.Lock()
	recorded := exchanges.String()
	mu.Unlock()
	check := func(exchanges string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), python, append([]string{"testdata/check_models.py"}, args...)...)
		cmd.Stdin = strings.NewReader(exchanges)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := check(recorded, a.Env()["DAYTONA_API_URL"], cloudtest.Key, volume)
	require.NoError(t, err, out)

	// The models let these through, so the script has to look for them.
	out, err = check(strings.NewReplacer(`"ttlMinutes"`, `"ttlMinute"`, `"dockerfileContent"`, `"file":"","dockerfileContent"`,
		`"started"`, `"running"`).Replace(recorded))
	require.Error(t, err)
	for _, want := range []string{"unknown field ttlMinute", "unknown field file", "unknown value of SandboxState"} {
		assert.Contains(t, out, want)
	}
}
