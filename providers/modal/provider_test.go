package modal_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/galley/galley/providers/internal/cloudtest"
	"github.com/galley/galley/providers/modal"
	"github.com/galley/galley/providers/modal/internal/fake"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

var target = cloudtest.Target{
	Driver: modal.Driver, KeyVariable: "MODAL_TOKEN_SECRET",
	Serve: func(t testing.TB, s *cloudtest.Service) map[string]string { return fake.Serve(t, s).Env() },
}

func TestSuite(t *testing.T)   { target.Suite(t) }
func TestFaults(t *testing.T)  { target.Faults(t) }
func TestBuilds(t *testing.T)  { target.Builds(t) }
func TestLive(t *testing.T)    { target.Live(t) }
func TestCommand(t *testing.T) { target.Command(t) }

func TestAnAttemptCostsFewCalls(t *testing.T) { assert.LessOrEqual(t, target.CallsAnAttempt(t), 15) }

func BenchmarkScale(b *testing.B) { target.Scale(b) }
