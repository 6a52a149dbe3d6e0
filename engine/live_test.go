package engine_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/testdata/fakemodel"
	"github.com/galley/galley/testdata/testenv"
)

func eventsOf(t *testing.T, dir string) (events []results.Event) {
	t.Helper()
	for line := range strings.Lines(contents(t, dir)[results.EventsFile]) {
		var e results.Event
		require.NoError(t, json.Unmarshal([]byte(line), &e), line)
		events = append(events, e)
	}
	return events
}

func awaitText(t *testing.T, file, text string) (content string) {
	t.Helper()
	require.Eventually(t, func() bool {
		data, _ := os.ReadFile(file)
		content = string(data)
		return strings.Contains(content, text)
	}, 2*time.Minute, 10*time.Millisecond, "%s never had %q", file, text)
	return content
}

func TestARunCanBeFollowedAndAnInterruptLosesNoTokens(t *testing.T) {
	t.Parallel()
	look, done := fakemodel.Reply{Command: `echo "found $MY_TOKEN"`}, fakemodel.Reply{Text: "Done."}
	model := fakemodel.Start(t, fakemodel.Sequence(look, fakemodel.Reply{Hang: true}, look, done))
	opts := onHost(t, tasks{"a": {Settings: "[metadata]\ndifficulty = 'easy'"}})
	opts.Harness, opts.Model, opts.ModelBaseURL, opts.ModelAPIKey = "bash_agent", "m", model.URL, fakemodel.Key
	opts.RunID, opts.EnvParams = "live-"+rand.Text(), plan.Params{"env.MY_TOKEN": "tok-8sDf2gHj5kLz"}
	dir := filepath.Join(opts.ResultsDir, opts.RunID)

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan error)
	go func() {
		_, err := engine.Run(ctx, opts)
		ended <- err
	}()
	awaitText(t, filepath.Join(dir, "attempts/a/1/agent.log"), "found [redacted]")
	assert.True(t, json.Valid([]byte(awaitText(t, filepath.Join(dir, "attempts/a/1/trajectory.json"), "found [redacted]"))))
	live, err := results.Summarize(dir)
	require.NoError(t, err)
	assert.EqualValues(t, fakemodel.InputTokens, live.Usage.InputTokens)
	require.Eventually(t, func() bool { return len(model.Requests()) == 2 }, time.Minute, 10*time.Millisecond)
	interrupt()
	require.ErrorIs(t, <-ended, context.Canceled)

	// As if a kill had cut the last line short.
	file := filepath.Join(dir, results.EventsFile)
	before := len(eventsOf(t, dir))
	require.NoError(t, os.WriteFile(file, []byte(contents(t, dir)[results.EventsFile]+`{"time":"20`), 0o644))

	var told []results.Event
	opts.Reuse, opts.OnEvent = opts.RunID, func(e engine.Event) {
		e.Summary = nil
		told = append(told, e)
	}
	s := mustRun(t, opts)
	assert.EqualValues(t, 3*fakemodel.InputTokens, s.Usage.InputTokens)
	assert.Equal(t, plan.FaultInterrupted, s.Attempts[0].Retries[0].Kind)
	assert.Equal(t, "2", s.Attempts[0].AgentVersion)

	events := eventsOf(t, dir)
	assert.Equal(t, told, events[before:])
	var story []string
	for _, e := range events {
		story = append(story, cmp.Or(string(e.Phase), string(e.Kind)))
	}
	assert.Equal(t, "started setup agent step ended started setup agent step step collect verifier finished ended", strings.Join(story, " "))

	folder, err := results.Read(dir)
	require.NoError(t, err)
	assert.Equal(t, model.URL, folder.Run.Endpoint)
	metadata, err := folder.Metadata()
	require.NoError(t, err)
	assert.Equal(t, "easy", metadata["a"]["difficulty"])

	opts.Path, opts.Exclude, opts.OnEvent = testenv.Tasks(t, tasks{"b": {}}), []string{"a"}, nil
	assert.EqualValues(t, 4*fakemodel.InputTokens, mustRun(t, opts).Usage.InputTokens, "with those of the excluded task")
}
