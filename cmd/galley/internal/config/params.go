package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/galley/galley/engine/plan"
)

// ParseParams reads the value of a flag such as --env-params: a JSON or YAML object, or nothing.
func ParseParams(flag, text string) (plan.Params, error) {
	var v any
	var err error
	if json.Valid([]byte(text)) { // the YAML parser takes most JSON, but not all of its escapes
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&v)
		if twice, ok := errors.AsType[*yaml.TypeError](yaml.Unmarshal([]byte(text), new(any))); ok { // JSON's lets the last key win
			return nil, yamlError(flag, twice)
		}
	} else {
		err = yaml.Unmarshal([]byte(text), &v)
	}
	if err != nil {
		cause, line := plan.YAMLCause(err)
		if line == 0 {
			return nil, fmt.Errorf("%s is neither JSON nor YAML: %s", flag, cause)
		}
		last := 1 + strings.Count(text, "\n") // the parser puts the end of the text on a line of its own
		return nil, fmt.Errorf("%s is neither JSON nor YAML:%d: %s", flag, min(line, last), cause)
	}
	if v, err = plan.Normalize(v); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	params, isObject := v.(map[string]any)
	if v != nil && !isObject {
		return nil, fmt.Errorf(`%s: want a JSON or YAML object, such as '{"key": "value"}'`, flag)
	}
	return params, nil
}
