package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Change is a field whose value differs between two plans. A nil value is unset.
type Change struct {
	Field Path `json:"field"`
	Old   any  `json:"old"`
	New   any  `json:"new"`
}

// Values returns the plan as its JSON has it, in the form that [Normalize] returns.
func (p Plan) Values() Params {
	values := Params{"task": p.Task, "provider": p.Provider}
	for _, leaf := range p.Leaves() {
		values = values.Merge(leaf.Field.nest(leaf.Value))
	}
	if len(p.Steps) > 0 {
		values["steps"] = map[string]any(p.Steps)
	}
	if len(p.Recipes) > 0 {
		values["recipes"] = p.Recipes
	}
	values, _ = values.normalized() // a draft has checked each value
	return values
}

// Diff compares the values of two plans, or parts of them, leaf by leaf and in the plan's order.
func Diff(before, after Params) []Change {
	return diff(nil, map[string]any(before), map[string]any(after))
}

func diff(at Path, before, after any) []Change {
	was, wasMap := before.(map[string]any)
	now, isMap := after.(map[string]any)
	if isLeaf := !wasMap && !isMap || !wasMap && before != nil || !isMap && after != nil; isLeaf {
		if reflect.DeepEqual(before, after) {
			return nil
		}
		return []Change{{at, before, after}}
	}
	var changes []Change
	if isEmpty(before) != isEmpty(after) && len(was)+len(now) == 0 && keepsZero(at) { // {} does not follow the agent's
		return []Change{{at, before, after}}
	}
	for _, key := range Params(was).Merge(now).Ordered(at) {
		changes = append(changes, diff(at.child(key), was[key], now[key])...)
	}
	return changes
}

// Ordered returns the keys of p, which are the values at path, in the order in which plans are printed.
func (p Params) Ordered(path Path) []string {
	order := Keys(path)
	if len(path) == 0 {
		order = slices.Concat([]string{"task", "provider"}, order, []string{"steps", "recipes"})
	}
	keys := sortedKeys(p)
	slices.SortStableFunc(keys, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	return keys
}

// InOrder compares two fields by where a plan prints them. What no plan can be given comes last.
func InOrder(a, b Path) int {
	for i := range min(len(a), len(b)) {
		if a[i] == b[i] {
			continue
		}
		if i >= 2 && a[0] == "steps" { // a step has the fields of a plan
			return InOrder(a[2:], b[2:])
		}
		keys := Keys(a[:i])
		return cmp.Or(cmp.Compare(uint(slices.Index(keys, a[i])), uint(slices.Index(keys, b[i]))), cmp.Compare(a[i], b[i]))
	}
	return len(a) - len(b)
}

// maxShown is the longest text that [Show] gives whole.
const maxShown = 1000

// Show spells a value for a message, on one line: as JSON, or "unset" for nil. Of a long text it gives the first line,
// the size and a digest, so that two still differ.
func Show(v any) string {
	if v == nil {
		return "unset"
	}
	if text, _ := v.(string); len(text) > maxShown {
		start, _, _ := strings.Cut(text, "\n")
		if len(start) > 100 { // to cut it could leave half of a secret, which redaction would miss
			start = ""
		}
		sum := sha256.Sum256([]byte(text))
		return fmt.Sprintf("%s (%d bytes, sha256:%x)", Show(start+"…"), len(text), sum[:8])
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return fmt.Sprint(v)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// Alike reports whether two values, as [Normalize] returns them, differ in nothing but their secrets. So a run can go
// on with a new key, or from a folder whose writer hid more or less than this galley does.
func Alike(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		other, isMap := b.(map[string]any)
		return isMap && maps.EqualFunc(a, other, Alike)
	case []any:
		other, isList := b.([]any)
		return isList && slices.EqualFunc(a, other, Alike)
	}
	return Show(a) == Show(b) || standsFor(a, b) || standsFor(b, a)
}

// standsFor reports whether public is what is left of full once some of its parts are redacted.
func standsFor(public, full any) bool {
	text, _ := public.(string)
	if !strings.Contains(text, Redacted) || full == nil {
		return false
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(text), regexp.QuoteMeta(Redacted), ".+")
	matched, _ := regexp.MatchString("(?s)^"+pattern+"$", fmt.Sprint(full))
	return matched
}
