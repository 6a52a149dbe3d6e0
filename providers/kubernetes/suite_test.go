package kubernetes_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/kubernetes"
	"github.com/galley/galley/providers/kubernetes/internal/testcluster"
	"github.com/galley/galley/providers/providertest"
	"github.com/galley/galley/testdata/testenv"
)

func TestSuite(t *testing.T) {
	t.Parallel()
	tenant := newTenant(t, rbac)
	const image = "registry.test/suite:latest"
	cluster.Push(image, &testcluster.Image{Base: testenv.Debian, Workdir: "/srv/the app"})
	providertest.Run(t, providertest.Config{
		Driver: kubernetes.Driver, Params: plan.Params{"context": tenant.Name}, Source: plan.Source{Image: image},
		Volume: claim(t, tenant),
	})
	tenant.RequireEmpty()
}

// TestLive runs the suite in the current context and namespace of the user's own kubeconfig.
func TestLive(t *testing.T) {
	testenv.Live(t, "kubernetes")
	image := cmp.Or(os.Getenv("GALLEY_LIVE_IMAGE"), "debian:12-slim")
	providertest.Run(t, providertest.Config{Driver: kubernetes.Driver, Source: plan.Source{Image: image}})
}
