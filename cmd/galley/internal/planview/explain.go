package planview

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
)

// Explained is a plan with the reasons for it.
type Explained struct {
	plan.Plan
	Explain struct {
		Fields  []Field     `json:"fields"`
		Recipes []plan.Step `json:"recipes"`
	} `json:"explain"`
}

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

// Explain gives the history of each field that is set, or that someone tried to set.
func Explain(t engine.PlannedTask) Explained {
	var fields []Field
	for _, w := range t.Writes {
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
	slices.SortFunc(fields, func(a, b Field) int { return inPlanOrder(a.Field, b.Field) })
	e := Explained{Plan: t.Plan}
	e.Explain.Fields, e.Explain.Recipes = fields, t.Steps
	return e
}

func inPlanOrder(a, b plan.Path) int {
	for i := range min(len(a), len(b)) {
		if a[i] == b[i] {
			continue
		}
		if keys := plan.Keys(a[:i]); keys != nil {
			return slices.Index(keys, a[i]) - slices.Index(keys, b[i])
		}
		break
	}
	return slices.Compare(a, b)
}

// WriteText prints each field with its history, then what each recipe did.
func (e Explained) WriteText(w io.Writer) {
	fmt.Fprintf(w, "task %s on %s\n", e.Task, e.Provider)
	for _, f := range e.Explain.Fields {
		fmt.Fprintf(w, "  %s = %s  # %s\n", f.Field, plan.Show(f.Value), f.Origin)
		for _, old := range f.Replaced {
			fmt.Fprintf(w, "      replaced %s  # %s\n", plan.Show(old.Value), old.Origin)
		}
		for _, lost := range f.Overruled {
			fmt.Fprintf(w, "      overruled %s  # %s\n", plan.Show(lost.Value), lost.Origin)
		}
	}

	reasons := map[plan.Outcome]string{
		plan.Applied:        "applied",
		plan.NoMatch:        "did not match",
		plan.NotEnabled:     "is not enabled: --recipe does not name it",
		plan.OtherBenchmark: "did not match: it is for other benchmarks",
		plan.OtherProvider:  "did not match: it is for other providers",
	}
	var lines []string
	elsewhere := 0
	for _, step := range e.Explain.Recipes {
		if step.Builtin && (step.Outcome == plan.OtherBenchmark || step.Outcome == plan.OtherProvider) {
			elsewhere++
		} else {
			lines = append(lines, step.Recipe+" "+reasons[step.Outcome])
		}
	}
	lines = append(lines, fmt.Sprintf("%d built-ins are for other benchmarks or providers", elsewhere))
	fmt.Fprintf(w, "  recipes:\n    %s\n", strings.Join(lines, "\n    "))
}
