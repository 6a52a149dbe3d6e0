package redact

import (
	"bytes"
	"encoding/json"
	"slices"
)

// names are the keys whose values galley finds its results by. A password such as "postgres" may be part of a task's id.
var names = []string{
	"run_id", "id", "task", "all_tasks", "folder", "dir", "dirs", "digest", "owners", "created", "started",
	"benchmark", "harness", "model", "provider", "status", "kind", "phase", "field", "by",
}

// JSON encodes one of galley's records on one line, with secrets replaced in its text, but not in its keys or names.
func (s *Secrets) JSON(v any) ([]byte, error) {
	data, err := encode(v)
	if err != nil || !s.In(data) {
		return data, err
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return encode(s.inText(tree, false))
}

func (s *Secrets) inText(v any, isName bool) any {
	switch v := v.(type) {
	case string:
		if !isName {
			return s.String(v)
		}
	case []any:
		for i := range v {
			v[i] = s.inText(v[i], isName)
		}
	case map[string]any:
		for key := range v {
			v[key] = s.inText(v[key], slices.Contains(names, key))
		}
	}
	return v
}

func encode(v any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(data.Bytes()), err
}
