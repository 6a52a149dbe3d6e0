package results

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testdata has run folders of each format version, which are never edited: v1 and v2 are runs as galley wrote
// them, and the others are put together to hold every field, more than one run can have.

func TestVersion1GivesItsScores(t *testing.T) {
	s, err := Summarize("testdata/v1")
	require.NoError(t, err)
	assert.Equal(t, []int{4, 1, 1, 1, 1}, []int{s.Total, s.Passed, s.Failed, s.Errors, s.Pending})
	assert.InDelta(t, 0.375, *s.MeanScore, 0)

	s, err = Summarize("testdata/v1-whole")
	require.NoError(t, err)
	assert.Equal(t, []int{4, 1, 1, 1, 1}, []int{s.Total, s.Passed, s.Failed, s.Errors, s.Ungraded})
	assert.Equal(t, Usage{Steps: 2, InputTokens: 200, OutputTokens: 20, CachedTokens: 80, CostUSD: 0.5}, s.Usage, "with the turn that was thrown away")
	assert.Contains(t, s.Warnings, "this is shard 1/2 alone: 2 of 4 tasks")
}

func TestVersion2GivesItsScoresAndItsHistory(t *testing.T) {
	s, err := Summarize("testdata/v2")
	require.NoError(t, err)
	assert.Equal(t, []int{2, 2, 1}, []int{s.Total, s.Passed, s.Replaced})
	assert.Equal(t, []string{"dropped"}, s.Excluded)
	assert.Equal(t, []Change{{"typo", 1, Previous{Run: "first", Status: Failed, Score: new(0.0)}, Passed, new(1.0)}}, s.Changed)

	s, err = Summarize("testdata/v2-whole")
	require.NoError(t, err)
	assert.Equal(t, []int{1, 1, 1}, []int{s.Errors, s.Pending, s.Interrupted})
	assert.Equal(t, Usage{Steps: 3, InputTokens: 300, OutputTokens: 30}, s.Usage, "with the pending attempt's, and its interrupted turn's")
}

func TestASummaryTotalsWhatTheModelsTook(t *testing.T) {
	s, err := Summarize("testdata/v2-usage")
	require.NoError(t, err)
	var stored Summary
	require.NoError(t, readJSON("testdata/v2-usage", "summary.json", &stored))
	assert.Equal(t, []any{stored.Usage, stored.JudgeUsage, stored.ServedModels, stored.StopReasons},
		[]any{s.Usage, s.JudgeUsage, s.ServedModels, s.StopReasons})
}

func TestStepsOpenWithTheirScores(t *testing.T) {
	s, err := Summarize("testdata/v2-steps")
	require.NoError(t, err)
	steps := s.Attempts[0].Steps
	assert.Equal(t, []Status{Passed, Failed, Skipped}, []Status{steps[0].Status, steps[1].Status, steps[2].Status})
	assert.Equal(t, []float64{1, 0.5, 0.75}, []float64{*steps[0].Score, *steps[1].Score, *s.MeanScore})
}

// Whatever was stored comes back, and a field that is added to the format needs a sample.
func TestEveryVersionOpensWhole(t *testing.T) {
	seen := map[string]bool{}
	for pattern, form := range map[string]any{
		RunFile: Run{}, "summary.json": Summary{}, "attempts/*/*/" + PlanFile: PlanRecord{},
		"attempts/*/*/" + ResultFile: Attempt{}, "attempts/*/*/agent.json": Attempt{}, "attempts/*/*/" + ProgressFile: Attempt{},
		EventsFile: Event{}, TasksFile: TaskRecord{},
	} {
		files, _ := filepath.Glob("testdata/v*/" + pattern)
		require.NotEmpty(t, files, pattern)
		for _, file := range files {
			stored, err := os.ReadFile(file)
			require.NoError(t, err)
			for records := json.NewDecoder(bytes.NewReader(stored)); records.More(); {
				var record json.RawMessage
				read := reflect.New(reflect.TypeOf(form))
				require.NoError(t, cmp.Or(records.Decode(&record), json.Unmarshal(record, read.Interface())), file)
				again, err := json.Marshal(read.Interface())
				require.NoError(t, err)
				assert.JSONEq(t, string(record), string(again), file)
				noteFields(seen, read)
			}
		}
	}
	for field, set := range seen {
		assert.True(t, set, "no sample has %s", field)
	}
}

// noteFields adds each field of the structs in v to seen, as true once it has had a value.
func noteFields(seen map[string]bool, v reflect.Value) {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			noteFields(seen, item)
		}
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for field, value := range v.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if key == "-" {
				continue
			}
			name := v.Type().Name() + "." + cmp.Or(key, field.Name)
			seen[name] = seen[name] || !value.IsZero()
			noteFields(seen, value)
		}
	}
}
