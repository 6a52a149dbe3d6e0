package plan

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	yamlMessage = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?(?:line (\d+): )?(.*)`)
	// countedFromZero matches the faults of the library's parser, whose lines are one less than those of its scanner.
	countedFromZero = regexp.MustCompile(`^did not find expected (key|node content|'[,-]'|<document start>)`)
)

// YAMLCause takes an error of gopkg.in/yaml.v3 apart, for a message of the form FILE:LINE: CAUSE. It gives the first
// fault, and its line counted from 1, or 0 if the error names none.
func YAMLCause(err error) (cause string, line int) {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return err.Error(), 0
	}
	if line, _ = strconv.Atoi(parts[1]); line > 0 && countedFromZero.MatchString(parts[2]) {
		line++
	}
	return parts[2] + yamlHint(parts[2]), line
}

// yamlHint names the usual causes of the library's least helpful faults.
func yamlHint(cause string) string {
	switch {
	case strings.HasSuffix(cause, "cannot start any token"):
		return " (indent with spaces, not tabs; remove a Markdown fence; quote a value that starts with @, % or `)"
	case strings.HasPrefix(cause, "mapping values are not allowed"):
		return ` (check the indentation, and for a no-break space on this line or the last; quote a value that holds ": ")`
	case strings.Contains(cause, "UTF-8 octet"):
		return " (save the file as UTF-8)"
	}
	return ""
}
