package starlib

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/galley/galley/engine/plan"
)

// Recipe is what a call of recipe(...) made.
type Recipe struct {
	ID, Doc string
	// Source is the file and line of the call that made it.
	Source string
	// Benchmarks and Providers are those that it is for; empty is all. It is for the caller of Run to heed them.
	Benchmarks, Providers []string
	// Default is false for a recipe that runs only when it is named.
	Default bool

	matches, apply *starlark.Function
	loader         *Loader
}

// Run asks the recipe whether it matches and, if so, returns the draft that it makes of d.
func (r *Recipe) Run(in *Input, d plan.Draft) (_ plan.Draft, matched bool, _ error) {
	c := r.loader.newCall(r)
	c.input = in
	in.showParams(r.loader.params)
	before := &planValue{draft: &d}
	if r.matches != nil {
		answer, err := starlark.Call(&c.thread, r.matches, starlark.Tuple{in.req, in.task, before}, nil)
		if err != nil {
			return d, false, c.explain(err)
		}
		// None alone proves nothing: it is also what task.metadata.get("key") returns.
		if at := r.matches.Position(); answer == starlark.None && r.loader.files[at.Filename()].noResult[at.Line] {
			return d, false, c.errorAt(at, "matches returned None, want True or False (is a return missing?)")
		}
		if !answer.Truth() {
			return d, false, nil
		}
	}
	result, err := starlark.Call(&c.thread, r.apply, starlark.Tuple{before, in.req, in.task}, nil)
	if err != nil {
		return d, false, c.explain(err)
	}
	if after, ok := result.(*planValue); ok && after.at == nil {
		return after.draft.Applied(r.ID), true, nil
	}
	got := "a value of type " + result.Type()
	if result == starlark.None {
		got = "None"
	}
	return d, false, c.errorAt(r.apply.Position(),
		"apply returned "+got+", want a plan: end every path with return plan.set(...) or return plan")
}

var (
	recipeKeys = []string{"id", "apply", "matches", "benchmarks", "providers", "doc", "default"}
	idForm     = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
)

func (l *Loader) newRecipe(
	t *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	r := &Recipe{Source: callerLine(t), Default: true, loader: l}
	if err := checkKeywords("recipe", kwargs, recipeKeys); err != nil {
		return nil, err
	}
	err := starlark.UnpackArgs("recipe", args, kwargs, "id", &r.ID, "apply", &r.apply, "matches??", &r.matches,
		"benchmarks??", (*names)(&r.Benchmarks), "providers??", (*names)(&r.Providers), "doc?", &r.Doc,
		"default?", &r.Default)
	if err != nil {
		return nil, err
	}
	if err := checkID("recipe", r.ID); err != nil {
		return nil, err
	}
	if err := checkSignature("recipe: apply", r.apply, "plan", "req", "task"); err != nil {
		return nil, err
	}
	if err := checkSignature("recipe: matches", r.matches, "req", "task", "plan"); err != nil {
		return nil, err
	}
	r.Doc = docOf(r.Doc, r.apply)
	if l.inOwnFile() {
		l.made.Recipes = append(l.made.Recipes, r)
	}
	return (*recipeValue)(r), nil
}

func checkID(function, id string) error {
	switch {
	case !isName(id, idForm):
		return fmt.Errorf("%s: the id %.120q is not 1 to 100 letters, digits, '_', '-' and '.'", function, id)
	case id == "builtin":
		return fmt.Errorf(`%s: the id "builtin" is taken: --recipe builtin stands for the built-in recipes`, function)
	}
	return nil
}

// docOf returns doc, or else the function's docstring.
func docOf(doc string, fn *starlark.Function) string {
	return clip(strings.TrimSpace(cmp.Or(doc, fn.Doc())))
}

// checkKeywords stands in for UnpackArgs's own check, which suggests only some of the names.
func checkKeywords(function string, kwargs []starlark.Tuple, known []string) error {
	for _, pair := range kwargs {
		if key := string(pair[0].(starlark.String)); !slices.Contains(known, key) {
			return fmt.Errorf("%s: %w", function, plan.Unknown("argument", key, known))
		}
	}
	return nil
}

// checkSignature refuses a function that cannot take the three arguments, or that names them in another order.
func checkSignature(role string, fn *starlark.Function, want ...string) error {
	if fn == nil || fn.HasVarargs() {
		return nil
	}
	count := fn.NumParams()
	if fn.HasKwargs() {
		count--
	}
	fits := count >= len(want)
	got := make([]string, count)
	for i := range got {
		got[i], _ = fn.Param(i)
		if at := slices.Index(want, strings.TrimLeft(got[i], "_")); at >= 0 && at != i {
			fits = false
		}
		if i >= len(want) && fn.ParamDefault(i) == nil {
			fits = false
		}
	}
	if fits {
		return nil
	}
	return fmt.Errorf("%s is called with (%s), but %s on line %d takes (%s)",
		role, strings.Join(want, ", "), fn.Name(), fn.Position().Line, strings.Join(got, ", "))
}

// names unpacks a list or tuple of strings.
type names []string

func (n *names) Unpack(v starlark.Value) error {
	items, ok := v.(starlark.Sequence)
	if !ok {
		return fmt.Errorf(`got %s, want a list of ids, such as ["docker"]`, v.Type())
	}
	for item := range starlark.Elements(items) {
		name, ok := starlark.AsString(item)
		if !ok || !isName(name, idForm) {
			return fmt.Errorf("got %.80s in the list, want an id", item.String())
		}
		*n = append(*n, name)
	}
	return nil
}

// recipeValue is a recipe as Starlark code holds it.
type recipeValue Recipe

func (r *recipeValue) String() string {
	return fmt.Sprintf("recipe(id = %s)", syntax.Quote(r.ID, false))
}

func (r *recipeValue) Type() string { return "recipe" }

func (r *recipeValue) Truth() starlark.Bool { return true }

func (r *recipeValue) Hash() (uint32, error) { return starlark.String(r.ID).Hash() }

// Freeze freezes what the recipe's functions have captured, so that nothing passes from one task to the next.
func (r *recipeValue) Freeze() {
	r.apply.Freeze()
	if r.matches != nil {
		r.matches.Freeze()
	}
}

func (r *recipeValue) AttrNames() []string { return slices.Clone(recipeKeys) }

// Attr returns an argument of recipe().
func (r *recipeValue) Attr(name string) (starlark.Value, error) {
	switch {
	case name == "apply":
		return r.apply, nil
	case name == "matches" && r.matches != nil:
		return r.matches, nil
	case !slices.Contains(recipeKeys, name):
		return nil, nil
	}
	return toStarlark(map[string]any{
		"id": r.ID, "benchmarks": r.Benchmarks, "providers": r.Providers, "doc": r.Doc, "default": r.Default,
	}[name])
}

// isName checks the length itself: a form that counted to 100 would be compiled to 100 copies, at every start of galley.
func isName(text string, form *regexp.Regexp) bool { return len(text) <= 100 && form.MatchString(text) }
