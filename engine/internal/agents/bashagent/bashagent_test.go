package bashagent_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/agents/bashagent"
	"github.com/galley/galley/engine/internal/agents/internal/agenttest"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/hostprocess"
	"github.com/galley/galley/testdata/fakemodel"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

type reply = fakemodel.Reply

func start(t *testing.T, params plan.Params, replies ...reply) (agents.Agent, agents.Job, *fakemodel.Server) {
	server := fakemodel.Start(t, fakemodel.Turns(replies...))
	setup := agenttest.Setup(t, server.URL, nil)
	setup.Model.Params = plan.Params{"max_retries": 0, "temperature": 0.25}
	job := agenttest.Job(t, hostprocess.Driver, plan.Plan{HarnessParams: params}, "do it")
	return agenttest.Open(t, bashagent.Harness, setup), job, server
}

// told returns the last thing that the model was told.
func told(server *fakemodel.Server) string {
	requests := server.Requests()
	messages := requests[len(requests)-1].Body["messages"].([]any)
	return messages[len(messages)-1].(map[string]any)["content"].(string)
}

func TestPromptsAreAnsweredInOneConversation(t *testing.T) {
	agent, job, server := start(t, nil,
		reply{Command: "echo a > out"}, reply{Text: "first"}, reply{Command: "echo b >> out"}, reply{Text: "second"})
	job.Prompts = []string{"one", "two"}
	outcome, err := agenttest.Run(t.Context(), agent, job)
	require.NoError(t, err)
	assert.Equal(t, agents.Outcome{Answer: "second", StopReason: "completed", Usage: agenttest.Usage(4), Version: "2"}, outcome)
	assert.Equal(t, "a\nb\n", agenttest.Shell(t, job, "cat out"))
	assert.Contains(t, server.Requests()[0].Raw, `"temperature":0.25`)
	assert.Contains(t, agenttest.File(job, "agent.log"), "$ echo a > out\n[exit status 0]")
	assert.Contains(t, agenttest.ValidTrajectory(t, job), `"command": "echo b >> out"`)
}

func TestATurnIsRecordedAsItGoes(t *testing.T) {
	agent, job, _ := start(t, nil, reply{Command: "echo $((6*7))"}, reply{Command: "sleep 300"})
	turn := agenttest.Start(t, agent, job)
	turn.Await(t, agenttest.Usage(2), "do it", `"content": "42`, "sleep 300")
	outcome, err := turn.Interrupt()
	require.NoError(t, err)
	assert.Equal(t, agents.Outcome{Usage: agenttest.Usage(2), Version: "2"}, outcome)
}

func TestWhatTheModelIsTold(t *testing.T) {
	for command, want := range map[string]string{
		"echo out; echo err >&2; exit 3": `^out\nerr\n\[exit status 3\]$`,
		`printf 'a\377b'`:                `^a\x{FFFD}b\n`,
		"echo a\x00b":                    `NUL byte\n\[exit status 2\]$`,
		"echo 'open":                     `\[exit status 2\]$`,
		"cat":                            `^\[exit status 0\]$`,
		"sleep 300 & echo up":            `^up\n\[exit status 0\]$`,
		`yes é | head -n 2001 | tr -d '\n'; printf x`: `^é+\n\[\d+ bytes left out\]\né+x\n\[exit`,
		"seq 2000000": `^1\n2\n[\d\n]{400,500}\[1488\d{4} bytes left out\]\n[\d\n]{400,500}2000000\n\[exit`,
	} {
		agent, job, server := start(t, plan.Params{"output_limit": 1000}, reply{Command: command}, reply{Text: "ok"})
		_, err := agenttest.Run(t.Context(), agent, job)
		require.NoError(t, err)
		assert.Regexp(t, want, told(server))
	}
}

func TestTheModelIsToldThatItsFolderIsGone(t *testing.T) {
	agent, job, server := start(t, nil, reply{Command: `rm -r "$PWD"`}, reply{Command: "echo ran"}, reply{Text: "ok"})
	_, err := agenttest.Run(t.Context(), agent, job)
	require.NoError(t, err)
	assert.Regexp(t, `^\[/\S+/work cannot be entered, so this command starts in /\S+\]\nran\n\[exit status 0\]$`, told(server))
}

func TestACallThatWasCutShortIsNamedAsSuch(t *testing.T) {
	agent, job, server := start(t, nil, reply{Body: `{"choices": [{"finish_reason": "length", "message": {"tool_calls": [
		{"id": "a", "function": {"name": "bash", "arguments": "{\"command\": \"echo"}}]}}]}`}, reply{Text: "ok"})
	_, err := agenttest.Run(t.Context(), agent, job)
	require.NoError(t, err)
	assert.Contains(t, told(server), "cut short")
}

func TestASlowCommandIsKilledAndTheAgentGoesOn(t *testing.T) {
	agent, job, server := start(t, plan.Params{"command_timeout": 0.5}, reply{Command: "sleep 300"}, reply{Text: "ok"})
	outcome, err := agenttest.Run(t.Context(), agent, job)
	require.NoError(t, err)
	assert.Equal(t, "completed", outcome.StopReason)
	assert.Contains(t, told(server), "killed after 0.5 seconds")
}

func TestStopReasons(t *testing.T) {
	forever := reply{Command: "true"}
	for name, tc := range map[string]struct {
		params  plan.Params
		replies []reply
		stop    string
		steps   int
	}{
		"steps":    {plan.Params{"step_limit": 2}, []reply{forever}, "step_limit", 2},
		"tokens":   {plan.Params{"token_limit": 300}, []reply{forever}, "token_limit", 3},
		"context":  {nil, []reply{forever, {Status: 400, Text: "maximum context length is 8"}}, "context_limit", 1},
		"refusal":  {nil, []reply{{Body: `{"choices": [{"message": {"refusal": "No."}}]}`}}, "refusal", 1},
		"rambling": {nil, []reply{{Body: `{"choices": [{"finish_reason": "length", "message": {"content": "I"}}]}`}}, "output_limit", 3},
		"silence":  {nil, []reply{{}, {}, forever, {}}, "format_errors", 6},
		"cut short": {nil, []reply{
			{Body: `{"choices": [{"finish_reason": "length", "message": {"content": "I will"}}]}`}, {Text: "ok"},
		}, "completed", 2},
		"bad call": {nil, []reply{
			{Body: `{"choices": [{"message": {"tool_calls": [{"function": {"name": "bash", "arguments": "{\"comm"}}]}}]}`},
		}, "format_errors", 3},
	} {
		t.Run(name, func(t *testing.T) {
			agent, job, _ := start(t, tc.params, tc.replies...)
			outcome, err := agenttest.Run(t.Context(), agent, job)
			require.NoError(t, err)
			assert.Equal(t, tc.stop, outcome.StopReason)
			assert.Equal(t, tc.steps, outcome.Usage.Steps)
		})
	}
}

func TestFailuresOfTheServiceAreFaults(t *testing.T) {
	for status, kind := range map[int]plan.FaultKind{401: plan.FaultModelAuth, 400: plan.FaultModel, 503: plan.FaultModel} {
		agent, job, _ := start(t, nil, reply{Command: "true"}, reply{Status: status})
		outcome, err := agenttest.Run(t.Context(), agent, job)
		assert.Equal(t, status == 503, agenttest.Fault(t, err, kind).Transient)
		assert.Equal(t, agenttest.Usage(1), outcome.Usage)
	}
}

func TestTimeoutKeepsTheWorkSoFar(t *testing.T) {
	agent, job, _ := start(t, nil, reply{Command: "touch began; sleep 300"})
	outcome, err := agenttest.Run(agenttest.EndWhen(t, job, "began"), agent, job)
	require.NoError(t, err)
	assert.Equal(t, agenttest.Usage(1), outcome.Usage)
	assert.Contains(t, agenttest.File(job, "trajectory.json"), "touch began")
}

func TestAServiceThatNeverRepliesIsAFault(t *testing.T) {
	agent, job, _ := start(t, nil, reply{Hang: true})
	job.Plan.Timeouts.Agent = 2
	_, err := agenttest.Run(t.Context(), agent, job)
	assert.False(t, agenttest.Fault(t, err, plan.FaultModel).Transient)
}

func TestTheOtherAPIs(t *testing.T) {
	for _, api := range []string{"responses", "messages"} {
		agent, job, server := start(t, plan.Params{"api": api}, reply{Command: "echo $((6*7))"}, reply{Text: "ok"})
		outcome, err := agenttest.Run(t.Context(), agent, job)
		require.NoError(t, err)
		assert.Equal(t, agents.Outcome{Answer: "ok", StopReason: "completed", Usage: agenttest.Usage(2), Version: "2"}, outcome)
		assert.Equal(t, "/v1/"+api, server.Requests()[1].Path)
		assert.Contains(t, agenttest.ValidTrajectory(t, job), `"content": "42\n[exit status 0]"`)
	}
}

func TestItFindsTheAPIThatTheServiceHas(t *testing.T) {
	for _, path := range []string{"/v1/responses", "/v1/messages", "none"} {
		server := fakemodel.Start(t, func(r fakemodel.Request) reply {
			if r.Path != path {
				return reply{Status: 404, Text: "nothing at " + r.Path}
			}
			return fakemodel.Turns(reply{Command: "true"}, reply{Text: "ok"})(r)
		})
		agent := agenttest.Open(t, bashagent.Harness, agenttest.Setup(t, server.URL, nil))
		job := agenttest.Job(t, hostprocess.Driver, plan.Plan{}, "do it")
		outcome, err := agenttest.Run(t.Context(), agent, job)
		if path == "none" {
			require.ErrorContains(t, agenttest.Fault(t, err, plan.FaultModelAuth).Err, "nothing at /v1/chat/completions")
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, "ok", outcome.Answer)
		assert.Equal(t, 1, strings.Count(agenttest.File(job, "trajectory.json"), `"source": "system"`))
	}
}

func TestALostSandboxEndsTheModelCalls(t *testing.T) {
	agent, job, server := start(t, nil, reply{Command: "true"})
	require.NoError(t, job.Sandbox.Close(context.Background()))
	_, err := agenttest.Run(t.Context(), agent, job)
	agenttest.Fault(t, err, plan.FaultSandboxLost)
	assert.Len(t, server.Requests(), 1)
}

func TestAKeyFromTheEnvironment(t *testing.T) {
	server := fakemodel.Start(t, fakemodel.Turns(reply{Text: "ok"}))
	job := agenttest.Job(t, hostprocess.Driver, plan.Plan{}, "do it")
	var secrets []string
	setup := agenttest.Setup(t, "", nil)
	setup.Model.APIKey, setup.Secret = "", func(value string) { secrets = append(secrets, value) }
	_, err := bashagent.Harness.Open(t.Context(), setup)
	require.ErrorContains(t, err, "pass --model-api-key or set OPENAI_API_KEY")

	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("OPENAI_API_KEY", fakemodel.Key)
	_, err = agenttest.Run(t.Context(), agenttest.Open(t, bashagent.Harness, setup), job)
	require.NoError(t, err)
	assert.Contains(t, secrets, fakemodel.Key)

	setup.Model.BaseURL = server.URL // which is not sent the environment's key
	_, err = agenttest.Run(t.Context(), agenttest.Open(t, bashagent.Harness, setup), job)
	agenttest.Fault(t, err, plan.FaultModelAuth)
}

func TestBadParams(t *testing.T) {
	for want, params := range map[string]plan.Params{
		`did you mean "step_limit"`:  {"step_limt": 1},
		"cannot be negative":         {"token_limit": -1},
		`the API "gemini"`:           {"api": "gemini"},
		"^token_limit: want a whole": {"token_limit": "5k"},
		"want 1000 to":               {"output_limit": 0},
	} {
		assert.Regexp(t, want, bashagent.Harness.CheckParams(params))
	}
}

func TestALaterTurnGoesOnOnlyIfAsked(t *testing.T) {
	for resume, want := range map[bool]string{false: `^[^#]*ask#two[^#]*$`, true: `ask#one.*sleep 300.*your turn ended first.*ask#two`} {
		server := fakemodel.Start(t, fakemodel.Sequence(reply{Command: "touch began; sleep 300"}, reply{Text: "done"}))
		agent := agenttest.Open(t, bashagent.Harness, agenttest.Setup(t, server.URL, nil))
		job := agenttest.Job(t, hostprocess.Driver, plan.Plan{HarnessParams: plan.Params{"resume_trajectory": resume}}, "ask#one")
		first, err := agenttest.Run(agenttest.EndWhen(t, job, "began"), agent, job)
		require.NoError(t, err)
		job, second := agenttest.Next(t, agent, job, first, task.Brief{Prompts: []string{"ask#two", "ask#two"}, Restarts: []int{1}})
		assert.Equal(t, agenttest.Usage(2), second.Usage)
		assert.Regexp(t, want, server.Requests()[1].Raw)
		assert.Len(t, server.Requests()[2].Body["messages"], 2, "a new conversation")
		trajectory := agenttest.File(job, "trajectory.json")
		assert.Equal(t, 2, strings.Count(trajectory, "ask#two"), "each conversation is recorded, however alike")
		assert.Equal(t, map[bool]int{true: 3}[resume], strings.Count(trajectory, "is_copied_context"))
	}
}

func TestALimitHoldsForAllOfAnAttemptsTurns(t *testing.T) {
	agent, job, server := start(t, plan.Params{"token_limit": 300}, reply{Command: "true"}, reply{Text: "done"})
	first, err := agenttest.Run(t.Context(), agent, job)
	require.NoError(t, err)
	job, second := agenttest.Next(t, agent, job, first, job.Brief)
	_, third := agenttest.Next(t, agent, job, second, job.Brief)
	assert.Equal(t, []string{"completed", "token_limit", "token_limit"}, []string{first.StopReason, second.StopReason, third.StopReason})
	assert.Len(t, server.Requests(), 3)
}

func TestAConversationThatHasFilledTheContextIsGraded(t *testing.T) {
	agent, job, _ := start(t, plan.Params{"resume_trajectory": true}, reply{Text: "done"}, reply{Status: 400, Text: "prompt is too long: 9 tokens > 8 maximum"})
	first, err := agenttest.Run(t.Context(), agent, job)
	require.NoError(t, err)
	_, second := agenttest.Next(t, agent, job, first, job.Brief)
	assert.Equal(t, "context_limit", second.StopReason)
}

func TestMCPServersAreNamedAfterThePrompt(t *testing.T) {
	agent, job, server := start(t, nil, reply{Text: "done"})
	job.MCPServers = []task.MCPServer{
		{Name: "wool", Transport: task.Stdio, Command: "knit", Args: []string{"a $b"}},
		{Name: "web", Transport: task.SSE, URL: "http://tools/sse"},
	}
	_, err := agenttest.Run(t.Context(), agent, job)
	require.NoError(t, err)
	assert.Equal(t, "do it\n\nYou can use these MCP servers for the task:\n- wool, over stdio, started by knit 'a $b'\n"+
		"- web, over sse, at http://tools/sse", told(server))
	job.MCPServers[1].Headers = map[string]string{"Authorization": "${TOKEN}"}
	require.ErrorContains(t, agent.Check(job), `the MCP server "web" needs headers`)
}
