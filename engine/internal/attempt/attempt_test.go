package attempt

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/events"
	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/pool"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/hostprocess"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

// scripted is an agent that runs its prompt as a script.
type scripted struct {
	turns         int
	conversations []any
}

func (*scripted) Check(agents.Job) error                    { return nil }
func (*scripted) Install(context.Context, agents.Job) error { return nil }
func (*scripted) Close() error                              { return nil }

func (s *scripted) Run(ctx context.Context, job agents.Job) (agents.Outcome, error) {
	s.turns, s.conversations = s.turns+1, append(s.conversations, job.Conversation)
	_, err := sandboxio.Run(ctx, job.Sandbox, providers.Command{Script: job.Prompts[0]})
	return agents.Outcome{StopReason: "completed", Usage: results.Usage{Steps: 1}, Conversation: s.turns}, err
}

// noteStep stores the file /app/note, and passes if that is what it wants.
type noteStep struct {
	script, want string
	// down makes the grading fail, once.
	down *bool
}

func (s noteStep) Brief() (task.Brief, error) { return task.Brief{Prompts: []string{s.script}}, nil }
func (noteStep) Needs() []string              { return []string{"notes/note"} }

func (noteStep) Prepare(_ context.Context, sandboxes task.Sandboxes, store task.Store) (task.Collect, error) {
	return func(ctx context.Context, _ *task.Work) error {
		note, err := sandboxio.ReadFile(ctx, sandboxes[task.Main], "/app/note", 100)
		return cmp.Or(err, store.Save("notes/note", bytes.NewReader(note)))
	}, nil
}

func (s noteStep) Grade(_ context.Context, _ task.Work, stored task.Stored, open func() (task.Sandboxes, error)) (task.Verdict, error) {
	if _, err := open(); err != nil {
		return task.Verdict{}, err
	}
	if s.down != nil && *s.down {
		*s.down = false
		return task.Verdict{}, plan.Faultf(plan.FaultModel, "the judge is down")
	}
	note, err := os.ReadFile(stored.Path("notes/note"))
	if string(note) != s.want {
		return task.Verdict{Reason: "the note is " + string(note)}, err
	}
	return task.Verdict{Score: 1}, nil
}

func TestStepsShareTheAgentsSandboxAndAreEachGradedFromTheirOwnWork(t *testing.T) {
	provider, err := hostprocess.Driver.Open(t.Context(), nil)
	require.NoError(t, err)
	defer provider.Close()
	info, err := providers.Lookup(hostprocess.Driver.ID)
	require.NoError(t, err)
	secrets, agent := &redact.Secrets{}, &scripted{}
	stream := events.New(nil, secrets)
	runner := &Runner{
		Agent: agent, Images: &results.ImageSet{}, Secrets: secrets, Events: stream,
		Gateway: gateway.New(gateway.Options{}),
		Pool:    pool.New(pool.Options{Provider: provider, Info: &info, RunID: "steps", Concurrency: 1, Events: stream}),
		Job: func(step Step) (agents.Job, error) {
			brief, err := step.Brief()
			return agents.Job{Brief: brief, Plan: *step.Plan}, err
		},
	}
	down := true
	p := plan.Plan{Workdir: "/app"}
	firstDown := false
	record := func() (results.PlanRecord, error) { return results.PlanRecord{Plan: p}, nil }
	twoSteps := &Task{Task: results.Task{ID: "a", Folder: "a"}, Plan: p, Record: record, Steps: []Step{
		{Step: noteStep{script: "printf one >note", want: "one", down: &firstDown}, Name: "x", Plan: &p, Fresh: true},
		{Step: noteStep{script: "printf +two >>note", want: "two", down: &down}, Name: "y", Plan: &p, Fresh: true},
	}, Combine: func(steps []results.Step) task.Verdict {
		return task.Verdict{Score: (*steps[0].Score + *steps[1].Score) / 2, Reason: steps[1].Reason}
	}}
	run := results.Run{Version: results.Version, K: 1, Tasks: []results.Task{twoSteps.Task}}
	folder, err := runfolder.Create(filepath.Join(t.TempDir(), "run"), run, secrets, func(*runfolder.Folder) error { return nil })
	require.NoError(t, err)
	defer folder.Close()
	goOn := func(want Next) results.Attempt {
		earlier, _ := folder.Attempt(twoSteps.Task, 1)
		a := New(twoSteps, folder.Files(twoSteps.Task, 1), earlier)
		require.Equal(t, want, a.Next)
		_, err := runner.Run(t.Context(), a)
		require.NoError(t, err)
		result, err := folder.Attempt(twoSteps.Task, 1)
		require.NoError(t, err)
		return result
	}

	assert.Equal(t, &results.Error{Kind: plan.FaultModel, Message: "step y: the judge is down", Phase: results.PhaseVerifier, Step: 2}, goOn(Turn).Error)
	firstDown = true // but its verdict stands, so it is not graded again
	result := goOn(Grading)
	assert.Equal(t, []any{nil, 1}, agent.conversations)
	assert.Equal(t, []results.Step{
		{Name: "x", Status: results.Passed, Score: new(1.0), StopReason: "completed", Usage: results.Usage{Steps: 1}},
		{Name: "y", Status: results.Failed, Score: new(0.0), Reason: "the note is one+two", StopReason: "completed", Usage: results.Usage{Steps: 1}},
	}, result.Steps)
	assert.Equal(t, 2, agent.turns)
	assert.Equal(t, 2, result.Usage.Steps)
	assert.InDelta(t, 0.5, *result.Score, 0)
	assert.FileExists(t, filepath.Join(result.Dir, "steps/y/notes/note"))
}

func TestOnlyAFaultThatIsNotTheAgentsEarnsATurn(t *testing.T) {
	stored := []*runfolder.Step{{}}
	for _, c := range []struct {
		e      results.Error
		stored []*runfolder.Step
		want   Next
	}{
		{results.Error{Kind: plan.FaultModel, Phase: results.PhaseAgent}, nil, Turn},
		{results.Error{Kind: plan.FaultModel, Phase: results.PhaseVerifier}, stored, Grading},
		{results.Error{Kind: plan.FaultImage, Phase: results.PhaseVerifier}, stored, Grading},
		{results.Error{Kind: plan.FaultVerifier, Phase: results.PhaseVerifier}, nil, Nothing},
		{results.Error{Kind: plan.FaultSetup, Phase: results.PhaseSetup}, nil, Turn},
		{results.Error{Kind: plan.FaultSetup, Phase: results.PhaseSetup, Step: 2}, nil, Nothing},
		{results.Error{Kind: plan.FaultOOM, Phase: results.PhaseAgent}, nil, Nothing},
		{results.Error{Kind: plan.FaultOOM, Phase: results.PhaseAgent}, stored, Nothing},
		{results.Error{Kind: plan.FaultTampered, Phase: results.PhaseVerifier}, stored, Nothing},
	} {
		assert.Equal(t, c.want, nextAfter(c.e, c.stored), "%+v", c.e)
	}
}
