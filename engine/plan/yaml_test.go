package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/galley/galley/engine/plan"
)

func TestYAMLCauseCountsEveryLineFromOne(t *testing.T) {
	for _, c := range []struct {
		text, cause string
		line        int
	}{
		{"a: 1\nb: 2\nc: d: e", "mapping values are not allowed in this context", 3},
		{"a: 1\nb: 2\nc: [d, e}", "did not find expected ',' or ']'", 3},
		{"a: 1\nb: 2\nc: ]", "did not find expected node content", 3},
		{"a: 1\nb: 2\na: 3\nb: 4", `mapping key "a" already defined at line 1`, 3},
		{"a: *b", "unknown anchor 'b' referenced", 0},
	} {
		err := yaml.Unmarshal([]byte(c.text), new(any))
		require.Error(t, err, c.text)
		cause, line := plan.YAMLCause(err)
		cause, _, _ = strings.Cut(cause, " (")
		assert.Equal(t, c.cause, cause, c.text)
		assert.Equal(t, c.line, line, c.text)
	}
}

func TestYAMLCauseNamesWhatAnEditorLeaves(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1": "not tabs", "```yaml\na: 1": "Markdown fence", "a:\u00a01\nb: 2": "no-break space", "a: caf\xe9 b": "as UTF-8",
	} {
		cause, _ := plan.YAMLCause(yaml.Unmarshal([]byte(text), new(any)))
		assert.Contains(t, cause, want, text)
	}
}
