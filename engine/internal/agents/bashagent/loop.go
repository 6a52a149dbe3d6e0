package bashagent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/agents/internal/shell"
	"github.com/galley/galley/engine/internal/bounded"
	"github.com/galley/galley/engine/internal/chat"
	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/wire"
	"github.com/galley/galley/providers"
)

const (
	// maxUseless is how many replies in a row may hold neither a command nor an answer.
	maxUseless = 3
	nudge      = "Your reply was empty or cut short. Call the bash tool, or give your final answer, more briefly."
)

var bash = chat.Tool{
	Name:        "bash",
	Description: "Run a bash command, and get its output and exit status.",
	Parameters: map[string]any{
		"type":       "object",
		"properties": map[string]any{"command": map[string]any{"type": "string", "description": "The command to run."}},
		"required":   []string{"command"},
	},
}

// conversation is what lasts from one prompt to the next.
type conversation struct {
	chat *chat.Conversation
	// open are the calls of the last reply that have no answer yet. A service takes no new prompt before they have.
	open []wire.Call
}

// turn is the agent's work on one job.
type turn struct {
	params
	*conversation
	sandbox providers.Sandbox
	log     io.Writer
	steps   int
}

func (a agent) Run(ctx context.Context, job agents.Job) (agents.Outcome, error) {
	p, err := decode(job.Plan.HarnessParams)
	if err != nil {
		return agents.Outcome{}, err
	}
	log := job.Files.Log("agent.log")
	config := chat.Config{BaseURL: job.Model.URL, Token: job.Model.Token, Model: a.model, API: p.API, Params: a.service.Body}
	t := &turn{params: p, sandbox: job.Sandbox, log: log}
	t.conversation, _ = job.Conversation.(*conversation)
	var stop string
	for i, prompt := range job.Prompts {
		if job.Begin(i) {
			t.chat.Redirect(config.BaseURL, config.Token)
		} else {
			t.conversation = &conversation{chat: chat.New(config, p.SystemPrompt, bash)}
			prompt += job.ServersParagraph()
		}
		stop, err = t.answer(ctx, prompt)
		if t.chat.Close(); stop != gateway.Completed {
			break
		}
	}
	if ctx.Err() != nil {
		err = nil
	} else if failure, ok := errors.AsType[*wire.Failure](err); ok { // the gateway says what it means
		fmt.Fprintln(log, failure)
	}
	outcome := agents.Outcome{Answer: job.Model.Answer(), StopReason: stop, Version: version}
	if job.Resumes() {
		outcome.Conversation = t.conversation
	}
	return outcome, cmp.Or(err, log.Close())
}

// answer lets the model work on one prompt, and returns why it stopped.
func (t *turn) answer(ctx context.Context, prompt string) (string, error) {
	for _, call := range t.open {
		t.chat.Answer(call.ID, "No result: your turn ended first.")
	}
	t.open = nil
	t.chat.Tell(prompt)
	for useless := 0; useless < maxUseless; {
		if t.StepLimit > 0 && t.steps >= t.StepLimit {
			return "step_limit", nil
		}
		reply, err := t.chat.Ask(ctx)
		if err != nil {
			return "", err
		}
		t.steps++
		useless++
		t.open = reply.Calls
		if reply.Text != "" {
			fmt.Fprintln(t.log, reply.Text)
		}
		if reply.Ending != "" && reply.Ending != wire.OutputLimit {
			return string(reply.Ending), nil
		}
		for _, call := range reply.Calls {
			result := `Not run: the only tool is "bash", and its arguments are a JSON object such as {"command": "ls"}.`
			if command := commandOf(call); command != "" {
				useless = 0
				if result, err = t.run(ctx, command); err != nil {
					return "", err
				}
			} else if reply.Ending == wire.OutputLimit {
				result = "Not run: your reply was cut short at the token limit. Do it in smaller steps."
			}
			fmt.Fprintf(t.log, "%s\n\n", result)
			t.chat.Answer(call.ID, result)
			t.open = t.open[1:]
		}
		if len(reply.Calls) == 0 {
			if strings.TrimSpace(reply.Text) != "" && reply.Ending == "" {
				return gateway.Completed, nil
			}
			t.chat.Tell(nudge)
		}
	}
	return "format_errors", nil
}

// commandOf returns the command of a well-formed call, or "".
func commandOf(call wire.Call) string {
	var arguments struct{ Command string }
	if call.Name != bash.Name || json.Unmarshal([]byte(call.Arguments), &arguments) != nil {
		return ""
	}
	return arguments.Command
}

// run runs a command, and returns what the model is told of it.
func (t *turn) run(ctx context.Context, command string) (string, error) {
	fmt.Fprintf(t.log, "$ %s\n", command)
	output := bounded.NewEnds(t.OutputLimit)
	exit, err := shell.Run(ctx, t.sandbox, providers.Command{
		Script: command, Stdout: output, TellMissingDir: true, Env: map[string]string{"PAGER": "cat", "GIT_PAGER": "cat"},
	}, t.CommandTimeout)
	if err != nil {
		fmt.Fprintln(t.log, output)
		return "", err
	}
	status := fmt.Sprintf("[exit status %d]", exit.Code)
	if exit.TimedOut {
		status = fmt.Sprintf("[killed after %g seconds; run long commands in the background]", t.CommandTimeout)
	} else if exit.OOM {
		status += " [a process was killed at the memory limit]"
	}
	text := output.String()
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + status, nil
}
