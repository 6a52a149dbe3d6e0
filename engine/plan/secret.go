package plan

import (
	"maps"
	"regexp"
)

// Redacted stands where a secret was.
const Redacted = "[redacted]"

var secretKey = regexp.MustCompile(`(?i)((api|access|secret|private)[_-]?key|token|secret|password|authorization)$`)

// Redact returns p with [Redacted] in place of each string whose key names a secret, such as api_key or HF_TOKEN,
// and the values that it took out. A ${VAR} template is no secret, and stays.
func (p Params) Redact() (Params, []Leaf) {
	var secrets []Leaf
	var walk func(Path, map[string]any) map[string]any
	walk = func(at Path, m map[string]any) map[string]any {
		m = maps.Clone(m)
		for _, key := range sortedKeys(m) {
			switch v := m[key].(type) {
			case map[string]any:
				m[key] = walk(at.child(key), v)
			case string:
				if _, isTemplate := ParseTemplate(v); v != "" && !isTemplate && secretKey.MatchString(key) {
					secrets = append(secrets, Leaf{at.child(key), v})
					m[key] = Redacted
				}
			}
		}
		return m
	}
	redacted := walk(nil, p)
	return redacted, secrets
}
