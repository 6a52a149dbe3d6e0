package starlib

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/galley/galley/engine/plan"
)

// Param is an entry of a package's PARAMS, as plain data.
type Param struct {
	Name, Doc string
	// Source is the file and line of the call of param().
	Source string
	// Type is one of paramTypes.
	Type string
	// Default is nil if the parameter is required, or if its default is None.
	Default  any
	Required bool
	// Choices, if there are any, are the values that it may have or, for a list, that its items may.
	Choices []any
	// Min, if it is not nil, is the least number that it may be.
	Min any
}

var (
	paramKeys  = []string{"default", "type", "choices", "min", "doc"}
	paramTypes = []string{"string", "int", "float", "bool", "list", "dict"}
	paramName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

const maxParams = 200

// typeOf names the type of a value of plain data.
func typeOf(v any) string {
	switch v.(type) {
	case string:
		return "string"
	case int64:
		return "int"
	case float64:
		return "float"
	case bool:
		return "bool"
	case []any:
		return "list"
	case map[string]any:
		return "dict"
	}
	return "None"
}

func (p Param) checkType(v any) error {
	got := typeOf(v)
	if got == p.Type || got == "int" && p.Type == "float" {
		return nil
	}
	hint := ""
	if p.Type == "string" && got != "list" && got != "dict" {
		hint = " (put it in quotes)"
	}
	return fmt.Errorf("want a value of type %s, got the %s %.200s%s", p.Type, got, plan.Show(v), hint)
}

// accept refuses a value that the parameter cannot have.
func (p Param) accept(v any) error {
	err := p.checkType(v)
	number, _ := asNumber(v)
	if least, bounded := asNumber(p.Min); err == nil && bounded && number < least {
		return fmt.Errorf("want %v or more, got %v", p.Min, v)
	} else if err != nil || len(p.Choices) == 0 {
		return err
	}
	items, isList := v.([]any)
	if !isList {
		items = []any{v}
	}
	var known []string
	for _, choice := range p.Choices {
		known = append(known, plan.Show(choice))
	}
	for _, item := range items {
		if shown := plan.Show(item); !slices.Contains(known, shown) {
			return fmt.Errorf("%.200s is not one of %.1000s%s", shown, strings.Join(known, ", "), p.nearestChoice(item))
		}
	}
	return nil
}

func (p Param) nearestChoice(v any) string {
	var words []string
	for _, choice := range p.Choices {
		if word, ok := choice.(string); ok {
			words = append(words, word)
		}
	}
	word, _ := v.(string)
	return didYouMean("%q", word, words)
}

// CheckParams returns all that is wrong with the values given for these declarations. A name that is declared more than
// once has to suit each.
func CheckParams(declared []Param, given plan.Params) []error {
	faults := checkGiven(declared, given)
	for _, p := range declared {
		if p.Required && given[p.Name] == nil {
			faults = append(faults, fmt.Errorf("%s: recipe parameter %q has no default: set it with --recipe-params '%[2]s: VALUE', "+
				"or in the config's recipe_params", p.Source, p.Name))
		}
	}
	return faults
}

// checkGiven is [CheckParams] without the demand for the required ones.
func checkGiven(declared []Param, given plan.Params) (faults []error) {
	var known, unknown []string
	for _, p := range declared {
		if !slices.Contains(known, p.Name) {
			known = append(known, p.Name)
		}
		if v := given[p.Name]; v != nil {
			if err := p.accept(v); err != nil {
				faults = append(faults, fmt.Errorf("%s: recipe parameter %q: %w", p.Source, p.Name, err))
			}
		}
	}
	for name := range given {
		if !slices.Contains(known, name) {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)
	for _, name := range unknown {
		where := "no package declares it in PARAMS"
		near := plan.Nearest(name, known)
		if at := slices.IndexFunc(declared, func(p Param) bool { return p.Name == near }); at >= 0 {
			where = "that one is declared at " + declared[at].Source
		}
		faults = append(faults, fmt.Errorf("%w: %s", plan.Unknown("recipe parameter", name, known), where))
	}
	return faults
}

func (l *Loader) newParam(
	t *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	p := &Param{Source: callerLine(t)}
	if err := checkKeywords("param", kwargs, paramKeys); err != nil {
		return nil, err
	}
	var initial, kind, choices, least starlark.Value
	err := starlark.UnpackArgs("param", args, kwargs, "default?", &initial, "type??", &kind, "choices??", &choices, "doc?", &p.Doc,
		"min??", &least)
	if err != nil {
		return nil, err
	}
	if err := p.declare(initial, kind, choices, least); err != nil {
		return nil, fmt.Errorf("param: %w", err)
	}
	p.Doc = clip(strings.TrimSpace(p.Doc))
	if l.inOwnFile() {
		l.made.Params = append(l.made.Params, *p)
	}
	return &paramValue{*p}, nil
}

// declare takes the arguments of param(), each of which is nil if it was left out.
func (p *Param) declare(initial, kind, choices, least starlark.Value) (err error) {
	room := budget(maxValueSize)
	if p.Required = initial == nil; !p.Required {
		if p.Default, err = room.fromStarlark(initial, 0); err != nil {
			return fmt.Errorf("default: %w", err)
		}
	}
	if choices != nil {
		v, err := room.fromStarlark(choices, 0)
		if err != nil {
			return fmt.Errorf("choices: %w", err)
		}
		if p.Choices, _ = v.([]any); len(p.Choices) == 0 {
			return fmt.Errorf("choices: want a list of one value or more, got %.80s", choices.String())
		}
	}
	if p.Type, err = p.typeFrom(kind); err != nil {
		return err
	}
	if least != nil {
		if p.Min, _ = room.fromStarlark(least, 0); p.Type != "int" && p.Type != "float" || p.checkType(p.Min) != nil {
			return fmt.Errorf("min: want a number, for a parameter of type int or float, got %.80s for a %s", least.String(), p.Type)
		}
	}
	for _, choice := range p.Choices {
		if err := p.checkType(choice); err != nil && p.Type != "list" {
			return fmt.Errorf("choices: %w", err)
		}
	}
	if p.Default != nil {
		if err := p.accept(p.Default); err != nil {
			return fmt.Errorf("default: %w", err)
		}
	}
	return nil
}

// typeFrom returns the type that is named, or else that of the default, or of the choices, or string.
func (p *Param) typeFrom(kind starlark.Value) (string, error) {
	var name string
	switch kind := kind.(type) {
	case nil:
		if name = "string"; p.Default != nil {
			name = typeOf(p.Default)
		} else if p.Choices != nil {
			name = typeOf(p.Choices[0])
		}
	case starlark.String:
		name = string(kind)
	case *starlark.Builtin: // type = int, as Python has it
		name = kind.Name()
	default:
		name = kind.String()
	}
	if name == "str" {
		name = "string"
	}
	if !slices.Contains(paramTypes, name) {
		return "", plan.Unknown("type", name, paramTypes)
	}
	return name, nil
}

// declaredParams reads the value of PARAMS, which may be nil.
func declaredParams(exported starlark.Value) (params []Param, _ error) {
	dict, isDict := exported.(*starlark.Dict)
	switch {
	case exported == nil:
		return nil, nil
	case !isDict:
		return nil, fmt.Errorf(`PARAMS is a %s, want a dict, as in PARAMS = {"stage": param(default = "prod")}`, exported.Type())
	case dict.Len() > maxParams:
		return nil, fmt.Errorf("PARAMS has more than the limit of %d entries", maxParams)
	}
	for key, v := range dict.Entries() {
		name, _ := starlark.AsString(key)
		p, ok := v.(*paramValue)
		if !isName(name, paramName) {
			return nil, fmt.Errorf("PARAMS: %.120s cannot be read as req.params.NAME: use up to 100 letters, digits and '_'", key.String())
		} else if !ok {
			return nil, fmt.Errorf("PARAMS[%s] is a %s, want a param: make one with param(default = ...)", key, v.Type())
		}
		params = append(params, p.declared)
		params[len(params)-1].Name = name
	}
	return params, nil
}

// paramValue is a declaration as Starlark code holds it.
type paramValue struct{ declared Param }

func (p *paramValue) String() string        { return fmt.Sprintf("param(type = %q)", p.declared.Type) }
func (p *paramValue) Type() string          { return "param" }
func (p *paramValue) Truth() starlark.Bool  { return true }
func (p *paramValue) Hash() (uint32, error) { return 0, errors.New("unhashable type: param") }
func (p *paramValue) Freeze()               {}

const paramsType = "req.params"

var noParams = &record{name: paramsType}

// paramsRecord returns req.params for one package: the user's values for what it declares, or else its own defaults.
func paramsRecord(declared []Param, given plan.Params) *record {
	if len(declared) == 0 {
		return noParams
	}
	r := &record{name: paramsType}
	for _, p := range declared {
		v := given[p.Name]
		if v == nil && p.Required { // only in a test, which need not set what it does not read
			continue
		} else if v == nil {
			v = p.Default
		}
		if whole, ok := v.(int64); ok && p.Type == "float" {
			v = starlark.Float(whole)
		} else if number, ok := v.(float64); ok {
			v = starlark.Float(number)
		}
		r.entries = append(r.entries, entry{p.Name, v})
	}
	return r
}
