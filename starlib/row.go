package starlib

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	starlarkjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"

	"github.com/galley/galley/engine/plan"
)

// Row is one of a benchmark's rows. Its functions see what Python would, since an answer may hang on the order of keys,
// on the .0 of a float, or on the last digit of a long number.
type Row struct {
	// Names are the keys of Cells, in the file's order. Without them the keys are sorted.
	Names []string
	// Cells hold plain data, or a [json.RawMessage].
	Cells plan.Params
}

// Size is about how many bytes of memory the row takes.
func (r Row) Size() int { return sizeOfCell(map[string]any(r.Cells)) }

func sizeOfCell(v any) int {
	size := 64
	switch v := v.(type) {
	case string:
		size += len(v)
	case json.RawMessage:
		size += len(v)
	case []any:
		for _, item := range v {
			size += sizeOfCell(item)
		}
	case map[string]any:
		for key, item := range v {
			size += len(key) + sizeOfCell(item)
		}
	}
	return size
}

func (r Row) value(t *starlark.Thread) (starlark.Value, error) {
	if r.Names == nil {
		r.Names = slices.Sorted(maps.Keys(r.Cells))
	}
	dict := starlark.NewDict(len(r.Names))
	for _, name := range r.Names {
		cell, err := cellValue(t, r.Cells[name])
		if err != nil {
			return nil, fmt.Errorf("%.200s: %w", name, err)
		}
		_ = dict.SetKey(starlark.String(name), cell) // a new dict takes any string
	}
	dict.Freeze()
	return dict, nil
}

func cellValue(t *starlark.Thread, cell any) (_ starlark.Value, err error) {
	switch cell := cell.(type) {
	case json.RawMessage:
		return starlark.Call(t, starlarkjson.Module.Members["decode"], starlark.Tuple{starlark.String(cell)}, nil)
	case float64:
		return starlark.Float(cell), nil
	case map[string]any:
		return Row{Cells: cell}.value(t)
	case []any:
		items := make([]starlark.Value, len(cell))
		for i := 0; i < len(cell) && err == nil; i++ {
			items[i], err = cellValue(t, cell[i])
		}
		return starlark.NewList(items), err
	}
	return toStarlark(cell)
}

// givenRow unpacks a test's row, and makes it read-only as a run's is.
type givenRow struct{ dict *starlark.Dict }

func (r *givenRow) Unpack(v starlark.Value) error {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return fmt.Errorf("got %s, want a dict", v.Type())
	}
	r.dict = dict.Union(&starlark.Dict{})
	r.dict.Freeze()
	return nil
}
