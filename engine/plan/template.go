package plan

import "regexp"

// Template is a value that is wholly ${NAME} or ${NAME:-default}, to be read from the host when a task runs.
type Template struct {
	Name       string
	Default    string
	HasDefault bool
}

var templateForm = regexp.MustCompile(`^(?s)\$\{([A-Za-z_][A-Za-z0-9_]*)(:-(.*))?\}$`)

// ParseTemplate reports whether value is a template; any other value is literal.
func ParseTemplate(value string) (Template, bool) {
	parts := templateForm.FindStringSubmatch(value)
	if parts == nil {
		return Template{}, false
	}
	return Template{Name: parts[1], Default: parts[3], HasDefault: parts[2] != ""}, true
}
