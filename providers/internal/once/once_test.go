package once_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/once"
)

func TestGet(t *testing.T) {
	for name, c := range map[string]struct {
		err     error
		fetches int
	}{
		"an image is kept":       {nil, 1},
		"so is a refusal":        {errors.New("no such image"), 1},
		"a passing fault is not": {plan.Transientf(plan.FaultImage, "timed out"), 20},
	} {
		t.Run(name, func(t *testing.T) {
			var images once.Images[string]
			var callers sync.WaitGroup
			fetches := 0
			for range 20 {
				callers.Go(func() {
					image, err := images.Get(t.Context(), "key", func() (string, error) { fetches++; return "image", c.err })
					assert.Equal(t, "image", image)
					assert.ErrorIs(t, err, c.err)
				})
			}
			callers.Wait()
			assert.Equal(t, c.fetches, fetches)
		})
	}
}
