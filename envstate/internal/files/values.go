package files

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"gopkg.in/yaml.v3"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/envstate/internal/backend"
)

// reader takes values from sandbox.yaml, and keeps the first fault of each. Faults do not quote a value that could
// be a secret.
type reader struct {
	doc    *document
	failed []string // paths
	faults []error
}

func (r *reader) err() error { return errors.Join(r.faults...) }

func (r *reader) add(path string, fault error) {
	repeated := slices.ContainsFunc(r.faults, func(e error) bool { return e.Error() == fault.Error() })
	if !repeated && !slices.Contains(r.failed, path) {
		r.faults = append(r.faults, fault)
	}
	r.failed = append(r.failed, path)
}

func (r *reader) fail(path, format string, args ...any) {
	where := r.doc.path
	if node, _ := r.doc.find(r.doc.root(), path, yaml.ScalarNode); node != nil {
		where += ":" + strconv.Itoa(node.Line)
	}
	r.add(path, fmt.Errorf("%s: %s %s", where, path, fmt.Sprintf(format, args...)))
}

func (r *reader) node(path string, kind yaml.Kind) *yaml.Node {
	node, err := r.doc.find(r.doc.root(), path, kind)
	if err != nil {
		r.add(path, err)
	}
	return node
}

// text returns the value at path, or the variable that it names.
func (r *reader) text(path string) string {
	node := r.node(path, yaml.ScalarNode)
	if node == nil {
		return ""
	}
	template, ok := plan.ParseTemplate(strings.TrimSpace(node.Value))
	if !ok {
		return strings.TrimSpace(node.Value)
	}
	value := strings.TrimSpace(os.Getenv(template.Name))
	if value != "" {
		return value
	}
	if !template.HasDefault {
		r.fail(path, "is ${%s}, which is not set", template.Name)
	}
	return template.Default
}

// IsPlaceholder reports whether value is one that a template asks the user to replace.
func IsPlaceholder(value string) bool {
	return regexp.MustCompile(`(?i)<.*>|^your[-_ ]|^replace`).MatchString(value)
}

func (r *reader) optional(path string) string {
	value := r.text(path)
	if IsPlaceholder(value) {
		r.fail(path, "is still a placeholder: put in the real value")
	} else if strings.Contains(value, "${") && !strings.HasSuffix(path, ".command") {
		r.fail(path, "must be either plain text or one whole ${VAR}")
	}
	return value
}

func (r *reader) required(path string) string {
	value := r.optional(path)
	if value == "" {
		r.fail(path, "is not set")
	}
	return value
}

func (r *reader) choice(path string, known ...string) string {
	value := r.optional(path)
	if value != "" && !slices.Contains(known, value) {
		r.fail(path, "has an %v", plan.Unknown("value", value, known))
	}
	return value
}

func (r *reader) image(path string, read func(path string) string) string {
	value := read(path)
	if _, err := reference.ParseNormalizedNamed(value); err != nil && value != "" {
		r.fail(path, "is not the name of an image: %v", err)
	}
	return value
}

func (r *reader) number(path string, most int) int {
	value := r.optional(path)
	n, err := strconv.Atoi(value)
	if value != "" && (err != nil || n < 0 || n > most) {
		r.fail(path, "must be a whole number from 0 to %d", most)
	}
	return n
}

func (r *reader) size(section string) backend.Size {
	return backend.Size{CPUMilli: r.number(section+".cpu_milli", 1e6), MemoryMB: r.number(section+".memory_mb", 1e7)}
}

func (r *reader) variables(path string) map[string]string {
	variables := map[string]string{}
	section := entries(r.node(path, yaml.MappingNode))
	for _, name := range slices.Sorted(maps.Keys(section)) {
		if !plan.IsVariableName(name) {
			r.add(path, fmt.Errorf("%s:%d: %s has a key that cannot name a variable", r.doc.path, section[name].Line, path))
			continue
		}
		variables[name] = r.text(path + "." + name)
	}
	return variables
}
