package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path names a field of a plan, or an entry of one of its maps, one key for each level.
type Path []string

// String joins the keys with dots, quoting any that would be ambiguous: provider_params.node_selector."a.io/b".
func (p Path) String() string {
	keys := slices.Clone(p)
	for i, key := range keys {
		if key == "" || strings.ContainsAny(key, `." `) || !strconv.CanBackquote(key) {
			keys[i] = strconv.Quote(key)
		}
	}
	return strings.Join(keys, ".")
}

// MarshalText returns the form that [Path.String] gives.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads the form that [Path.String] gives.
func (p *Path) UnmarshalText(text []byte) error {
	*p = nil
	for rest := string(text); rest != ""; {
		var key string
		if rest[0] == '"' {
			quoted, err := strconv.QuotedPrefix(rest)
			if err != nil {
				return fmt.Errorf("field %s: %w", text, err)
			}
			key, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			rest = strings.TrimPrefix(rest[len(quoted):], ".")
		} else {
			key, rest, _ = strings.Cut(rest, ".")
		}
		*p = append(*p, key)
	}
	return nil
}

func (p Path) child(key string) Path { return append(slices.Clip(p), key) }

func (p Path) sibling(key string) Path { return p[:len(p)-1].child(key) }

func (p Path) last() string { return p[len(p)-1] }

// overlaps reports whether one path is the other or lies inside it.
func (p Path) overlaps(q Path) bool {
	n := min(len(p), len(q))
	return slices.Equal(p[:n], q[:n])
}

// nest returns the nested maps that hold v at p.
func (p Path) nest(v any) map[string]any {
	if len(p) > 1 {
		v = p[1:].nest(v)
	}
	return map[string]any{p[0]: v}
}
