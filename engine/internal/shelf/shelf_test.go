package shelf

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/starlib"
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
					assert.Equal(t, []any{sampleOf(size), nil}, []any{got, err})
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

// Get would panic on a field that it cannot set, and only for a task that has one.
func TestWhatIsShelvedIsPlainData(t *testing.T) {
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Struct:
			for field := range of.Fields() {
				assert.True(t, field.IsExported(), "%s.%s", of, field.Name)
				check(field.Type)
			}
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(of.Elem())
		default:
			assert.NotContains(t, []reflect.Kind{reflect.Func, reflect.Chan, reflect.Array}, of.Kind(), of)
		}
	}
	for _, value := range []any{plan.Task{}, results.PlanRecord{}, starlib.RowTask{}, starlib.Row{}} {
		check(reflect.TypeOf(value))
	}
}
