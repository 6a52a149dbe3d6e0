package rows

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// pythonList reads a list of string literals, such as ['a', "it's"].
func pythonList(text string) ([]string, error) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "[")
	if !ok {
		return nil, fmt.Errorf("%.40q does not start with [", text)
	}
	list := []string{}
	for rest = strings.TrimSpace(rest); rest != "]"; {
		item, after, err := pythonString(rest)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", len(list)+1, err)
		}
		list = append(list, item)
		// Python would join 'a' 'b' into one name, while NumPy prints two names so. Neither is safe to assume.
		after, comma := strings.CutPrefix(strings.TrimSpace(after), ",")
		if rest = strings.TrimSpace(after); !comma && rest != "]" {
			return nil, fmt.Errorf("want a comma or a final ] after item %d, got %.20q", len(list), rest)
		}
	}
	return list, nil
}

func pythonString(text string) (value, rest string, err error) {
	if text == "" || text[0] != '\'' && text[0] != '"' {
		return "", "", fmt.Errorf("want a quoted string, got %.20q", text)
	}
	var b strings.Builder
	for quote, rest := text[0], text[1:]; rest != ""; {
		switch {
		case rest[0] == quote:
			return b.String(), rest[1:], nil
		case strings.HasPrefix(rest, `\'`), strings.HasPrefix(rest, `\"`):
			b.WriteByte(rest[1])
			rest = rest[2:]
		default:
			// Go's escapes are those that Python writes. Python keeps the backslash of one that it does not know.
			r, _, tail, err := strconv.UnquoteChar(rest, quote)
			if err != nil {
				r, tail = '\\', rest[1:]
			}
			b.WriteRune(r)
			rest = tail
		}
	}
	return "", "", errors.New("its closing quote is missing")
}
