// Package history arranges a plan's provenance by field, as galley plan --explain and the HTML report show it.
package history

import (
	"slices"

	"github.com/galley/galley/engine/plan"
)

// Field is the history of one field.
type Field struct {
	Field plan.Path `json:"field"`
	// Written is the write that stands.
	Written
	// Replaced are those before it, latest first.
	Replaced []Written `json:"replaced,omitempty"`
	// Overruled are those that were skipped because the user had set the field, in order.
	Overruled []Written `json:"overruled,omitempty"`
}

// Written is a value, nil for unset, and who wrote it.
type Written struct {
	Value any `json:"value"`
	plan.Origin
}

// Of gives the history of each field that is set, or that someone tried to set, in the plan's order.
func Of(writes []plan.Write) []Field {
	var fields []Field
	for _, w := range writes {
		i := slices.IndexFunc(fields, func(f Field) bool { return slices.Equal(f.Field, w.Field) })
		if i < 0 {
			i, fields = len(fields), append(fields, Field{Field: w.Field})
		}
		f := &fields[i]
		if w.Overruled {
			f.Overruled = append(f.Overruled, Written{w.Value, w.Origin})
			continue
		}
		if f.By != "" {
			f.Replaced = slices.Insert(f.Replaced, 0, f.Written)
		}
		f.Written = Written{w.Value, w.Origin}
	}
	for i, f := range fields {
		if f.By == "" { // the user set a rival: another source, say
			fields[i].By = plan.ByUser
		}
	}
	slices.SortFunc(fields, func(a, b Field) int { return plan.InOrder(a.Field, b.Field) })
	return fields
}
