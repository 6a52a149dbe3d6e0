package plandiff

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/galley/galley/engine/plan"
)

// anyKey ends a field that stands for several entries of a map.
const anyKey = "*"

// A likeness is what the edits of one change have in common.
type likeness struct {
	field, cause, values string
	rule                 rule
	overruled            bool
}

func likenessOf(e Edit) likeness {
	l := likeness{field: e.Field.String(), cause: e.cause.String(), rule: e.rule.shape(), overruled: e.overruled}
	if l.rule != (rule{}) {
		if isBaseImage(e.Field) {
			l.field = withAnyKey(e.Field).String()
		}
	} else if lost, gained, ok := itemsOf(e.Change); ok {
		l.values = "items " + plan.Show([]any{lost, gained})
	} else {
		l.values = plan.Show([]any{e.Old, e.New})
	}
	return l
}

func withAnyKey(field plan.Path) plan.Path { return append(slices.Clone(field[:len(field)-1]), anyKey) }

// group makes a change of each set of like edits.
func group(edits []Edit) []*Change {
	for i := range edits {
		edits[i].rule = ruleOf(edits[i].Change)
	}
	changes := []*Change{}
	for _, like := range joinRare(partition(edits, likenessOf)) {
		changes = append(changes, changeOf(like))
	}
	slices.SortStableFunc(changes, func(a, b *Change) int {
		return cmp.Or(plan.InOrder(a.Field, b.Field), len(b.Tasks)-len(a.Tasks))
	})
	return changes
}

// partition returns the items that share each key, in the order of first sight.
func partition[T any, K comparable](items []T, key func(T) K) (parts [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], parts = len(parts), append(parts, nil)
		}
		parts[index[k]] = append(parts[index[k]], item)
	}
	return parts
}

// joinRare makes one group of the small ones that send images to one place, whatever their tags and wherever they were.
// A large group stays, so that a few exceptions neither blur it nor hide in it.
func joinRare(groups [][]Edit) (joined [][]Edit) {
	for _, kin := range partition(groups, func(like []Edit) likeness {
		l := likenessOf(like[0])
		if field := like[0].Field; l.rule != (rule{}) && (field[len(field)-1] == "image" || isBaseImage(field)) {
			l.values, l.rule.suffix, l.rule.digest.old = "image", swap{}, ""
			if l.rule.prefix != (swap{}) {
				l.rule.prefix.old = varies
			}
		}
		return l
	}) {
		total := 0
		for _, like := range kin {
			total += len(like)
		}
		var rare []Edit
		for _, like := range kin {
			if 4*len(like) <= total {
				rare = append(rare, like...)
			} else {
				joined = append(joined, like)
			}
		}
		if rare != nil {
			joined = append(joined, rare)
		}
	}
	return joined
}

func changeOf(like []Edit) *Change {
	first := like[0]
	c := &Change{Field: first.Field, Kind: Value, Old: first.Old, New: first.New, Cause: first.cause}
	joined, identical := first.rule, true
	seen := map[string]bool{}
	for _, e := range like {
		if !seen[e.Task] {
			c.Tasks, seen[e.Task] = append(c.Tasks, e.Task), true
		}
		if !slices.Equal(e.Field, first.Field) {
			c.Field = withAnyKey(first.Field)
		}
		joined, identical = joined.join(e.rule), identical && reflect.DeepEqual(e.Change, first.Change)
	}
	if first.overruled {
		c.Kind = Overruled
	} else if joined != (rule{}) {
		// Where every task has the same values, they say more than a pattern.
		if kind, before, after := joined.asChange(); !identical || kind != Rewrite && first.Old != nil && first.New != nil {
			c.Kind, c.Old, c.New, c.rule = kind, before, after, joined
		}
	} else if lost, gained, ok := itemsOf(first.Change); ok && (!identical || c.Field[0] == "recipes") {
		c.Kind, c.Old, c.New = Items, lost, gained
	}
	if c.Kind == Rewrite || c.Kind == Items || !slices.Equal(c.Field, first.Field) {
		c.Each = like
	}
	return c
}
