package planview

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine/plan"
)

// linesPerField keeps the text short enough for a code review, whatever the benchmark's size.
const linesPerField = 4

// WriteText prints a line for each change, but only one for all the rarer changes to a field.
func (d Diff) WriteText(w io.Writer) {
	for rest := d.Changes; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(c *Change) bool { return !slices.Equal(c.Field, rest[0].Field) })
		if end < 0 {
			end = len(rest)
		}
		writeField(w, rest[:end])
		rest = rest[end:]
	}
	if len(d.Unused) > 0 {
		fmt.Fprintf(w, "  applied to no task: %s\n", strings.Join(d.Unused, ", "))
	}
	if len(d.Changes)+len(d.Unused) > 0 {
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "%d of %s changed against the built-in recipes alone.\n", d.Changed, report.Count(d.Total, "plan"))
}

func writeField(w io.Writer, changes []*Change) {
	shown := len(changes)
	if all := changes[0]; shown > linesPerField && !slices.ContainsFunc(changes, func(c *Change) bool {
		return c.Kind != Value || !reflect.DeepEqual(c.New, all.New) || !slices.Equal(c.Recipes, all.Recipes)
	}) {
		fmt.Fprintf(w, "~ %s: %s becomes %s  # %s\n", tasksOf(changes), all.Field, plan.Show(all.New), strings.Join(all.Recipes, ", "))
		return
	}
	if shown > linesPerField {
		shown = linesPerField - 1
		if len(changes[0].Tasks) == 1 { // no two are alike
			shown = 0
		}
	}
	for _, c := range changes[:shown] {
		sign, what := c.describe()
		fmt.Fprintf(w, "%c %s: %s %s  # %s\n", sign, tasksOf([]*Change{c}), c.Field, what, strings.Join(c.Recipes, ", "))
	}
	if rare := changes[shown:]; len(rare) > 0 {
		var recipes []string
		for _, c := range rare {
			recipes = append(recipes, c.Recipes...)
		}
		slices.Sort(recipes)
		ways := "way"
		if shown > 0 {
			ways = "other way"
		}
		_, example := rare[0].describe()
		fmt.Fprintf(w, "~ %s: %s changes in %s  # %s\n    for %s, it %s\n", tasksOf(rare), rare[0].Field,
			report.Count(len(rare), ways), strings.Join(slices.Compact(recipes), ", "), rare[0].Tasks[0], example)
	}
}

func tasksOf(changes []*Change) string {
	n := 0
	for _, c := range changes {
		n += len(c.Tasks)
	}
	if n == 1 {
		return "task " + changes[0].Tasks[0]
	}
	return report.Count(n, "task")
}

func (c *Change) describe() (sign rune, what string) {
	before, after := plan.Show(c.Old), plan.Show(c.New)
	switch {
	case c.Kind == Overruled:
		return '!', "keeps the user's value, so a write is overruled"
	case c.Kind != Value && c.Old == "":
		return '~', fmt.Sprintf("gains the %s %s", c.Kind, after)
	case c.Kind != Value && c.New == "":
		return '~', fmt.Sprintf("loses the %s %s", c.Kind, before)
	case c.Kind != Value:
		return '~', fmt.Sprintf("has the %s %s in place of %s", c.Kind, after, before)
	case c.Old == nil:
		return '+', "is set to " + after
	case c.New == nil:
		return '-', "is unset, and was " + before
	}
	return '~', fmt.Sprintf("goes from %s to %s", before, after)
}
