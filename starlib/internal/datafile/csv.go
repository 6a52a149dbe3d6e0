package datafile

import (
	"io"
	"strings"

	"go.starlark.net/starlark"

	"github.com/galley/galley/engine/csvfile"
)

// csv returns a dict for each row, from the names in the first to the cells' text.
func (r *reader) csv() (starlark.Value, error) {
	var rows []starlark.Value
	line, err := csvfile.Read(func() io.Reader { return strings.NewReader(r.text) }, func(row csvfile.Row) error {
		dict := starlark.NewDict(len(row.Names))
		for i, name := range row.Names {
			_ = put(dict, name, starlark.String(strings.TrimSpace(row.Cells[i]))) // the names differ
			if err := r.count(0, 0); err != nil {
				return err
			}
		}
		rows = append(rows, dict)
		return row.Err
	})
	if err != nil {
		return nil, r.atLine(line, err)
	}
	return starlark.NewList(rows), nil
}
