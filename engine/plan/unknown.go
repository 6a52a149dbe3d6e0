package plan

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Unknown returns the error for a name that is not among the known ones, such as
// `unknown recipe "miror" (did you mean "mirror"?)`. With no near match it lists the names, if they are few.
func Unknown(what, name string, known []string) error {
	hint := ""
	if near := Nearest(name, known); near != "" {
		hint = fmt.Sprintf(" (did you mean %q?)", near)
	} else if len(known) > 0 && len(known) <= 24 {
		hint = " (known: " + strings.Join(known, ", ") + ")"
	}
	return fmt.Errorf("unknown %s %.200q%s", what, name, hint)
}

// Nearest returns the known name that name is likeliest to be a slip for, or "" if none is close.
func Nearest(name string, known []string) string {
	if len(name) > 200 {
		return ""
	}
	name = strings.ToLower(name)
	best, limit := "", max(len(name)/3, min(2, len(name)-2))+1
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); distance < limit {
			best, limit = candidate, distance
		}
	}
	for _, candidate := range known {
		if best == "" && len(name) >= 3 && strings.HasPrefix(strings.ToLower(candidate), name) {
			best = candidate
		}
	}
	return best
}
