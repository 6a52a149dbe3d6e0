package starlib

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/galley/galley/engine/plan"
)

// Most who write a recipe know Python. These hints turn Starlark's complaints about its habits into the Starlark way.

// habits are tried in order on a line that does not parse, with its strings emptied and its comment cut.
var habits = []struct{ pattern, hint string }{
	{`^\s*class\b`, `Starlark has no class: write matches and apply as functions, then ` +
		`my_recipe = recipe(id = "my_recipe", matches = _matches, apply = _apply)`},
	{`^\s*(import|from)\b`, `Starlark has no import: write load("other.star", "name") for a file of the package, ` +
		`or load("@galley//re.star", "re") for a helper`},
	{`(?i)\b(f|fr|rf)""`, `Starlark has no f-strings: write "%s:latest" % name or "{}:latest".format(name)`},
	{`\bis\b`, `Starlark has no "is": write == None or != None`},
	{`^\s*raise\b`, `Starlark has no raise: write fail("the reason")`},
	{`^\s*(try|except|finally)\b`, `Starlark has no exceptions: test first, as in task.metadata.get("key")`},
	{`^\s*assert\s`, `Starlark has no assert statement: write if not ok: fail("the reason"), or in a test assert.eq(a, b)`},
	{`^\s*(global|nonlocal)\b`, `Starlark has no global: a file's variables are frozen once it has loaded`},
	{`^\s*del\b`, `Starlark has no del: unset a field with plan.set(workdir = None), or call pop on a dict`},
	{`^\s*with\b`, `Starlark has no with, and recipes cannot open files: keep the data in a .star file and load it`},
	{`^\s*@`, `Starlark has no decorators: pass the function to recipe(id = "...", apply = ...)`},
	{`^\s*def .*(\w\s*:\s*\w.*\)|->)|^\s*\w+\s*:\s*\w.*=`, `Starlark has no type annotations: leave them out`},
}

const generatorHint = `Starlark has no generator expressions: use brackets, as in any([x for x in items])`

func syntaxHint(message, line string) string {
	if !strings.HasPrefix(message, "got ") && !strings.HasPrefix(message, "unexpected input character") {
		return message
	}
	if strings.HasPrefix(message, "got for, want ") {
		return generatorHint
	}
	code := regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`).ReplaceAllString(line, `""`)
	code, _, _ = strings.Cut(code, "#")
	for _, habit := range habits {
		if regexp.MustCompile(habit.pattern).MatchString(code) {
			return habit.hint
		}
	}
	return "syntax error: " + message
}

const noHost = "recipes cannot reach files, the network, the clock or the environment"

var missingNames = map[string]string{
	"true": "write True", "false": "write False", "null": "write None",
	"isinstance": `write type(x) == "string"`,
	"self":       "Starlark has no classes, so matches and apply are plain functions",
	"deepcopy":   "plan.set(...) returns a changed copy", "copy": "plan.set(...) returns a changed copy",
	"open": noHost + ": keep the data in a .star file and load it",
	"os":   noHost, "sys": noHost, "time": noHost, "random": noHost, "subprocess": noHost,
	"assert": "it exists only in *_test.star files", "testing": "it exists only in *_test.star files",
}

// nameHint improves on the resolver, which suggests only the file's own names.
func nameHint(message string, predeclared starlark.StringDict) string {
	if strings.Contains(message, "while loops") {
		return "Starlark has no while: write for _ in range(limit), and break"
	}
	rest, ok := strings.CutPrefix(message, "undefined: ")
	if !ok {
		return message
	}
	name, suggestion, _ := strings.Cut(rest, " ")
	switch {
	case missingNames[name] != "":
		return fmt.Sprintf("undefined: %s (%s)", name, missingNames[name])
	case helpers[name] != nil:
		return fmt.Sprintf(`%s (for galley's helper, add load("@galley//%s.star", "%[2]s"))`, message, name)
	case suggestion != "":
		return message
	}
	return message + didYouMean("%s", name, slices.Concat(predeclared.Keys(), starlark.Universe.Keys()))
}

// runHint adds the way out to an error of the interpreter's.
func (c *call) runHint(message string) string {
	if key, ok := between(message, "key ", " not in dict"); ok && c.input != nil {
		name, _ := strconv.Unquote(key)
		if hint := didYouMean("%q", name, c.input.keys()); hint != "" && !slices.Contains(c.input.keys(), name) {
			return message + hint
		}
		return fmt.Sprintf("%s (.get(%s) gives None for a missing key)", message, key)
	}
	if name, ok := between(message, "dict has no .", " field or method"); ok {
		return fmt.Sprintf("%s (read an entry with [%q] or .get(%[2]q))", message, name)
	}
	switch {
	case strings.Contains(message, "frozen list"), strings.Contains(message, "frozen hash table"):
		return strings.Replace(message, "hash table", "dict", 1) + ": req, task, plan and a file's variables are " +
			"read-only, so change a copy made with list(...) or dict(...), and change the plan with plan.set(...)"
	case strings.HasPrefix(message, "unhandled index operation plan"):
		return "a plan has fields, not keys: read plan.image, not plan[\"image\"]"
	case strings.HasPrefix(message, "plan") && strings.HasSuffix(message, "does not support item assignment"):
		return "a plan cannot be changed in place: write plan = plan.set(image = ...)"
	}
	return message
}

func between(s, prefix, suffix string) (string, bool) {
	s, hasPrefix := strings.CutPrefix(s, prefix)
	s, hasSuffix := strings.CutSuffix(s, suffix)
	return s, hasPrefix && hasSuffix
}

// didYouMean suggests the known name nearest to name, written in the given format, or returns "".
func didYouMean(format, name string, known []string) string {
	near := plan.Nearest(name, known)
	if near == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean "+format+"?)", near)
}
