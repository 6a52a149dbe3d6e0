package results

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testdata holds a run folder of each format version, as galley wrote it. They are never edited.
func TestVersion1OpensWhole(t *testing.T) {
	s, err := Summarize("testdata/v1")
	require.NoError(t, err)
	assert.Equal(t, []int{4, 1, 1, 1, 1}, []int{s.Total, s.Passed, s.Failed, s.Errors, s.Pending})
	assert.InDelta(t, 0.375, *s.MeanScore, 0)

	// Whatever was stored comes back: writing what was read gives the same JSON.
	f, err := Read("testdata/v1")
	require.NoError(t, err)
	assertSame := func(file string, read any) {
		stored, err := os.ReadFile(file)
		require.NoError(t, err)
		again, err := json.Marshal(read)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(again), file)
	}
	assertSame("testdata/v1/run.json", f.Run)
	for _, task := range f.Run.Tasks[:3] {
		a, err := f.Attempt(task, 1)
		require.NoError(t, err)
		record, err := a.Plan()
		require.NoError(t, err)
		dir := a.Dir
		a.Dir = ""
		assertSame(filepath.Join(dir, ResultFile), a)
		assertSame(filepath.Join(dir, PlanFile), record)
	}
}

func TestAFolderThatCannotBeTrustedIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"version": 2, "k": "new"}`: "has format version 2, and this galley reads up to 1",
		`{"version": 1, "k"`:         "is damaged",
		`{"name": "something else"}`: "is not a run's file",
		`{"version": 1, "k": 1, "tasks": [{"id": "a", "folder": "../../a"}]}`: "is damaged",
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, RunFile), []byte(content), 0o644))
		_, err := Summarize(dir)
		assert.ErrorContains(t, err, want)
	}
}

func TestPassAtK(t *testing.T) {
	// With 2 passes in 5 attempts, 3 of the 10 pairs and 1 of the 10 triples hold no pass.
	got := passAtK([]int{2, 0}, 5)
	for i, want := range []float64{0.4, 0.7, 0.9, 1, 1} {
		assert.Equal(t, i+1, got[i].K)
		assert.InDelta(t, want/2, got[i].Value, 1e-12)
	}

	// Wilson's interval for 8 of 10, and for none of 10.
	assert.InDeltaSlice(t, []float64{0.4902, 0.9433}, passAtK([]int{1, 1, 1, 1, 1, 1, 1, 1, 0, 0}, 1)[0].CI95[:], 1e-4)
	assert.InDeltaSlice(t, []float64{0, 0.2775}, passAtK(make([]int, 10), 1)[0].CI95[:], 1e-4)
}
