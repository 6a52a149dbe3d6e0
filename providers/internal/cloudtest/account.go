package cloudtest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// Account is a driver that is open on its fake, for the tests of what the driver asks for. The fake records each
// request for a sandbox as an R.
type Account[R any] struct {
	Service  *Service
	Provider providers.Provider
}

// OpenAccount opens the driver with the variables that reach a fake of s.
func OpenAccount[R any](t testing.TB, c Target, s *Service, env map[string]string, params plan.Params) Account[R] {
	p, err := c.Open(t, env, params)
	require.NoError(t, err)
	return Account[R]{s, p}
}

// Start starts a sandbox for a plan, and also returns the request that made it.
func (a Account[R]) Start(t testing.TB, p plan.Plan) (providers.Sandbox, *R) {
	t.Helper()
	sb := Start(t, a.Provider, p)
	return sb, a.Service.Find(sb.ID()).Request.(*R)
}
