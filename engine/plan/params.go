package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// Params is an object of free-form values, such as the one given to --harness-params.
type Params map[string]any

// maxDepth bounds nesting, far above real use.
const maxDepth = 32

// Normalize copies decoded JSON, YAML or TOML, or like Go values, into the one form that plans and recipes use: nil,
// bool, string, int64 for every whole number, float64, []any and map[string]any. Times become strings. So a value is
// the same wherever it came from, and after a trip through JSON.
func Normalize(v any) (any, error) { return normalize(v, 0) }

func normalize(v any, depth int) (any, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("nested more than %d deep", maxDepth)
	}
	if s, ok := v.(string); ok && !utf8.ValidString(s) {
		return nil, fmt.Errorf("%.80q is not UTF-8 text", s)
	}
	switch v := v.(type) {
	case nil, bool, int64, string:
		return v, nil
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n, nil
		}
		f, _ := v.Float64() // out of range is infinite, and refused as such
		return normalizeFloat(f)
	case time.Time:
		return strings.TrimSuffix(v.Format(time.RFC3339Nano), "T00:00:00Z"), nil
	}
	switch r := reflect.ValueOf(v); {
	case r.CanInt():
		return r.Int(), nil
	case r.CanUint():
		return normalizeFloat(float64(r.Uint()))
	case r.CanFloat():
		return normalizeFloat(r.Float())
	case r.Kind() == reflect.String:
		return normalize(r.String(), depth)
	case r.Kind() == reflect.Slice:
		return normalizeList(r, depth)
	case r.Kind() == reflect.Map:
		return normalizeMap(r, depth)
	}
	if s, ok := v.(fmt.Stringer); ok { // TOML's local dates and times
		return s.String(), nil
	}
	return nil, fmt.Errorf("cannot hold a value of type %T", v)
}

func normalizeFloat(f float64) (any, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil, fmt.Errorf("%v is not a finite number", f)
	}
	if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return int64(f), nil
	}
	return f, nil
}

func normalizeList(r reflect.Value, depth int) (any, error) {
	list := make([]any, r.Len())
	for i := range list {
		var err error
		if list[i], err = normalize(r.Index(i).Interface(), depth+1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func normalizeMap(r reflect.Value, depth int) (any, error) {
	m := make(map[string]any, r.Len())
	switch plain := r.Interface().(type) {
	case map[string]any:
		maps.Copy(m, plain)
	case Params:
		maps.Copy(m, plain)
	default:
		for k, v := range r.Seq2() {
			m[fmt.Sprint(k.Interface())] = v.Interface()
		}
	}
	for _, key := range sortedKeys(m) { // in order, so that the first error is always the same
		if !utf8.ValidString(key) {
			return nil, fmt.Errorf("%.80q is not UTF-8 text", key)
		}
		var err error
		if m[key], err = normalize(m[key], depth+1); err != nil {
			return nil, inField(Path{key}, err)
		}
	}
	return m, nil
}

func (p Params) normalized() (Params, error) {
	v, err := Normalize(p)
	m, _ := v.(map[string]any)
	return m, err
}

// Merge returns p with over laid on it, map into map. It changes neither.
func (p Params) Merge(over Params) Params {
	if len(over) == 0 {
		return p
	}
	merged := make(Params, len(p)+len(over))
	maps.Copy(merged, p)
	for key, v := range over {
		was, wasMap := merged[key].(map[string]any)
		if now, isMap := v.(map[string]any); isMap && wasMap {
			v = map[string]any(Params(was).Merge(now))
		}
		merged[key] = v
	}
	return merged
}

// Decode fills the struct that into points at, by its json tags. An unknown key or a wrong type is an error.
func (p Params) Decode(into any) error {
	if err := checkKeys(nil, p, reflect.TypeOf(into)); err != nil {
		return err
	}
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: want %s, got %s", mismatch.Field, typeName(mismatch.Type), mismatch.Value)
	}
	return err
}

// checkKeys stands in for the decoder's own check, which ignores case and suggests nothing.
func checkKeys(at Path, values map[string]any, t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	known := map[string]reflect.Type{}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			known[name] = f.Type
		}
	}
	for _, key := range sortedKeys(values) {
		if known[key] == nil {
			return inField(at, Unknown("key", key, sortedKeys(known)))
		}
		if inner, ok := values[key].(map[string]any); ok {
			if err := checkKeys(at.child(key), inner, known[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

func typeName(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case zero.CanInt(), zero.CanUint():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Slice:
		return "a list"
	}
	return "an object"
}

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
