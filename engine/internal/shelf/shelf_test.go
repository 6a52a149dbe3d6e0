package shelf

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
)

type sample struct {
	Task        plan.Task
	None, Empty []string
	Zero        *float64
	Count       uint16
}

func sampleOf(size int) sample {
	return sample{Empty: []string{}, Zero: new(0.0), Count: 300, Task: plan.Task{
		ID: strings.Repeat("é", size), Timeouts: plan.Timeouts{Agent: 0.5}, Env: map[string]string{},
		Services: map[string]plan.Service{"db": {}},
		Metadata: plan.Params{
			"whole": int64(-2), "float": 2.0, "null": nil, "yes": true, "raw": json.RawMessage(`{"b": 1.50}`), "bytes": []byte{},
			"lists": []any{[]any{}, []any(nil), map[string]any{"": "\xff"}},
		},
	}}
}

func TestValuesComeBackExactly(t *testing.T) {
	for name, inFile := range map[string]bool{".": true, "missing": false} {
		dir := t.TempDir()
		t.Setenv("TMPDIR", filepath.Join(dir, name))
		var s Shelf
		var users sync.WaitGroup
		for _, size := range []int{0, 100, inMemory / 3, inMemory / 3, inMemory, 1} {
			users.Go(func() {
				value := sampleOf(size)
				item := Put(&s, value)
				value.Task.Metadata["yes"] = false
				for range 2 {
					got, err := item.Get()
					assert.NoError(t, err)
					assert.Equal(t, sampleOf(size), got)
					got.Task.Metadata["raw"].(json.RawMessage)[0] = 'x'
				}
			})
		}
		users.Wait()
		assert.Equal(t, inFile, s.held <= inMemory, name)
		left, _ := os.ReadDir(dir)
		assert.Empty(t, left)
	}
}

func TestAFileThatCannotBeReadIsAnError(t *testing.T) {
	var s Shelf
	item := Put(&s, strings.Repeat("x", inMemory))
	require.NoError(t, s.file.Truncate(10))
	_, err := item.Get()
	assert.ErrorContains(t, err, "temporary file")
}
