package yamlfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/galley/galley/engine/plan"
)

// ParseSettings is [Parse] for a text that may hold secrets. To YAML, {api_key:abc} has one word, which
// messages would quote and a run would store. It refuses that, and quotes only the name.
func ParseSettings(name string, text []byte) ([]*yaml.Node, error) {
	for document, err := range Documents(name, text) {
		if err != nil {
			return nil, err
		} else if key := bareSecret(document); key != nil {
			return nil, &Error{File: name, Line: key.Line, Cause: "a key with no value looks like a secret: give its name first, as in 'api_key: VALUE'"}
		} else if key, word := fusedPair(document); key != nil {
			return nil, &Error{File: name, Line: key.Line, Cause: fmt.Sprintf("want a colon and a space after a key, as in '%.40s: VALUE'", word)}
		}
	}
	return Parse(name, text)
}

// bareSecret returns a key with no value that has a long run of letters and digits, as no setting's name has.
func bareSecret(node *yaml.Node) *yaml.Node {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && isAbsent(node.Content[i+1]) && !fused.MatchString(strings.TrimRight(child.Value, "=")) &&
			slices.ContainsFunc(strings.FieldsFunc(child.Value, isMark), isRandom) {
			return child
		} else if key := bareSecret(child); key != nil {
			return key
		}
	}
	return nil
}

func isAbsent(value *yaml.Node) bool { return value.Tag == "!!null" && value.Value == "" }

func isMark(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func isRandom(word string) bool {
	return len(word) >= 32 || len(word) >= 16 && strings.ContainsFunc(word, unicode.IsDigit)
}

// fusedPair follows no alias, so it takes no longer than the text is.
func fusedPair(node *yaml.Node) (pair *yaml.Node, name string) {
	for i, child := range node.Content {
		if m := fused.FindStringSubmatch(child.Value); m != nil && child.Style == 0 && meantAsPair(node, i, m[1], m[2], m[3]) {
			return child, m[1]
		} else if pair, name = fusedPair(child); pair != nil {
			return pair, name
		}
	}
	return nil, ""
}

var fused = regexp.MustCompile(`^([\w.-]+)([:= ])(.*)`)

// meantAsPair judges a parent's child by its place, as an image's tag or a volume has a colon too.
func meantAsPair(parent *yaml.Node, i int, name, mark, rest string) bool {
	isSecret := func() bool {
		_, secrets := plan.Params{name: rest}.Redact()
		return mark != " " && len(rest) >= 8 && secrets != nil
	}
	switch {
	case parent.Kind == yaml.SequenceNode:
		return mark == ":" && strings.HasSuffix(name, "api_key") && isSecret()
	case parent.Kind != yaml.MappingNode:
		return false
	case i%2 == 1: // a value, where a mapping would begin
		return parent.Content[i].Line > parent.Content[i-1].Line && isSecret()
	}
	return parent.Style&yaml.FlowStyle != 0 && isAbsent(parent.Content[i+1]) || isSecret()
}
