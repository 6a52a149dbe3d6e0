package starlib

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/galley/galley/engine/plan"
)

// Declared is what a [Benchmark] and a [Harness] share. Their exported fields are plain data, which can pass to another
// process; their methods work only in the process that loaded them.
type Declared struct {
	// Kind is "benchmark" or "harness".
	Kind, ID, Doc string
	// Source is the file and line of the call that made it.
	Source string
	// Params are those that it declares with param().
	Params []Param

	loader *Loader
}

// Subject starts a message about it.
func (d *Declared) Subject() string { return fmt.Sprintf("%s: %s %q", d.Source, d.Kind, d.ID) }

// CheckParams refuses an unknown key, or a value that its declaration does not allow. others are keys that it passes over.
func (d *Declared) CheckParams(given plan.Params, others ...string) error {
	known := slices.Clone(others)
	for _, p := range d.Params {
		if known = append(known, p.Name); given[p.Name] == nil {
			continue
		}
		v, err := plan.Normalize(given[p.Name])
		if err == nil {
			err = p.accept(v)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", p.Name, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, key) {
			return plan.Unknown("key", key, slices.Sorted(slices.Values(known)))
		}
	}
	return nil
}

// CheckRequired refuses values that lack a parameter with no default.
func (d *Declared) CheckRequired(given plan.Params) error {
	for _, p := range d.Params {
		if p.Required && given[p.Name] == nil {
			return fmt.Errorf("%s: %s %q has no default for %s: pass --%[2]s-params '%[4]s: VALUE'", p.Source, d.Kind, d.ID, p.Name)
		}
	}
	return nil
}

// newCall returns a call of one of its functions. in is nil if they may not warn.
func (d *Declared) newCall(in *Input) *call {
	c := d.loader.newCall(nil)
	c.declared, c.input = d, in
	return c
}

// paramsValue returns params as its functions see them.
func (d *Declared) paramsValue(given plan.Params) *record {
	return &record{name: "params", entries: paramsRecord(d.Params, given).entries}
}

// readParams takes the declarations out of the argument params, and returns the plain values that are left.
func (d *Declared) readParams(params *starlark.Dict) (plain plan.Params, err error) {
	if params == nil {
		return nil, nil
	} else if params.Len() > maxParams {
		return nil, fmt.Errorf("params has more than the limit of %d entries", maxParams)
	}
	plain, room := plan.Params{}, budget(maxValueSize)
	for key, v := range params.Entries() {
		name, _ := starlark.AsString(key)
		if !isName(name, paramName) {
			return nil, fmt.Errorf("params: %.120s cannot be read as params.NAME: use up to 100 letters, digits and '_'", key.String())
		}
		if p, ok := v.(*paramValue); ok {
			d.Params = append(d.Params, p.declared)
			d.Params[len(d.Params)-1].Name = name
			// It has found its use, so the package need not export it in PARAMS.
			d.loader.made.Params = slices.DeleteFunc(d.loader.made.Params, func(made Param) bool { return made.Source == p.declared.Source })
		} else if plain[name], err = room.fromStarlark(v, 0); err != nil {
			return nil, fmt.Errorf("params: %s: %w", name, err)
		}
	}
	return plain, nil
}

// checkArguments refuses a function that cannot take the first least of these arguments, or all of them.
func checkArguments(role string, fn *starlark.Function, least int, want ...string) error {
	if fn == nil {
		return nil
	}
	return checkSignature(role, fn, want[:max(least, argumentCount(fn, want))]...)
}

// argumentCount returns how many of the arguments on offer a function takes. One with a default is not meant for one of
// another name.
func argumentCount(fn *starlark.Function, offered []string) int {
	if fn.HasVarargs() {
		return len(offered)
	}
	count := min(len(offered), fn.NumParams()-fn.NumKwonlyParams())
	if count == 0 {
		return 0
	}
	if name, _ := fn.Param(count - 1); name != offered[count-1] && fn.ParamDefault(count-1) != nil {
		count--
	} else if fn.HasKwargs() && count == fn.NumParams() {
		count--
	}
	return count
}

// resultError is what is wrong with the value that a function returned, for which there is no frame to point at.
type resultError struct {
	fn  *starlark.Function
	err error
}

func (e *resultError) Error() string { return e.err.Error() }

func badResult(fn *starlark.Function, format string, args ...any) error {
	return &resultError{fn, fmt.Errorf(format, args...)}
}

// explainResult is explain for calls whose results are checked too.
func (c *call) explainResult(err error) error {
	if err == nil {
		return nil
	} else if bad, ok := errors.AsType[*resultError](err); ok {
		return c.errorAt(bad.fn.Position(), bad.Error())
	}
	return c.explain(err)
}

// declaredValue is a benchmark or a harness as Starlark code holds it.
type declaredValue[T any] struct {
	made     T
	declared *Declared
	// arguments are those of the call that made it.
	arguments starlark.Tuple
	// methods run its functions as a run would, for tests.
	methods methods
}

type methods map[string]func(*starlark.Thread, *starlark.Builtin, starlark.Tuple, []starlark.Tuple) (starlark.Value, error)

func argumentsOf(args starlark.Tuple, kwargs []starlark.Tuple) starlark.Tuple {
	all := slices.Clone(args)
	for _, pair := range kwargs {
		all = append(all, pair[1])
	}
	return all
}

func (v *declaredValue[T]) String() string {
	return fmt.Sprintf("%s(id = %s)", v.declared.Kind, syntax.Quote(v.declared.ID, false))
}

func (v *declaredValue[T]) Type() string          { return v.declared.Kind }
func (v *declaredValue[T]) Truth() starlark.Bool  { return true }
func (v *declaredValue[T]) Hash() (uint32, error) { return starlark.String(v.declared.ID).Hash() }

// Freeze freezes what its functions have captured, so that nothing passes from one task to the next.
func (v *declaredValue[T]) Freeze() {
	arguments := v.arguments
	v.arguments = nil // a function may have captured v itself
	arguments.Freeze()
}

func (v *declaredValue[T]) AttrNames() []string {
	return append([]string{"doc", "id"}, slices.Sorted(maps.Keys(v.methods))...)
}

func (v *declaredValue[T]) Attr(name string) (starlark.Value, error) {
	switch {
	case name == "id":
		return starlark.String(v.declared.ID), nil
	case name == "doc":
		return starlark.String(v.declared.Doc), nil
	case v.methods[name] != nil:
		return starlark.NewBuiltin(name, v.methods[name]).BindReceiver(v), nil
	}
	return nil, nil
}

// plainDict unpacks a dict of plain data.
type plainDict plan.Params

func (d *plainDict) Unpack(v starlark.Value) error {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return fmt.Errorf("got %s, want a dict", v.Type())
	}
	room := budget(maxFilesSize)
	m, err := room.fromPairs(dict.Items(), 0)
	*d = m
	return err
}
