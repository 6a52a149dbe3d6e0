package docker_test

import (
	"os"
	"testing"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/docker"
	"github.com/galley/galley/providers/providertest"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

func TestSuite(t *testing.T) {
	testenv.Docker(t)
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			providertest.Run(t, providertest.Config{Driver: docker.Driver, Source: plan.Source{Image: image}})
		})
	}
}
