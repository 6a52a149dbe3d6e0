// Package bashagent is galley's own agent: a loop that gives a model one tool, bash. It needs nothing installed, on the
// host or in the sandbox.
package bashagent

import (
	"cmp"
	"context"
	"errors"

	"github.com/galley/galley/engine/atif"
	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/agents/internal/endpoint"
	"github.com/galley/galley/engine/internal/chat"
	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/internal/wire"
	"github.com/galley/galley/engine/plan"
)

// Harness is the bash_agent harness.
var Harness = agents.Harness{
	ID:         "bash_agent",
	Doc:        "galley's own agent: one bash tool, for any OpenAI- or Anthropic-compatible model",
	NeedsModel: true, Actor: task.RunsCommands,
	CheckParams: func(p plan.Params) error { _, err := decode(p); return err },
	Open:        open,
}

// version changes with anything that the model sees, since scores are only comparable within one.
const version = "2"

const systemPrompt = `You are working alone in a sandbox, through the bash tool. Nobody will answer questions.
Each call starts a new shell in the same working directory: files and background processes last, but cd and variables
do not. There is no terminal, so avoid interactive programs.
Look before you change anything, do all that the task asks, and check the result.
When you have finished, reply without calling the tool. That reply is your final answer.`

type params struct {
	agents.Limits
	agents.Conversing
	API            wire.API     `json:"api"`
	StepLimit      int          `json:"step_limit"`
	CommandTimeout plan.Seconds `json:"command_timeout"`
	OutputLimit    int          `json:"output_limit"`
	SystemPrompt   string       `json:"system_prompt"`
}

func decode(given plan.Params) (params, error) {
	p := params{StepLimit: 250, CommandTimeout: 300, OutputLimit: 16000, SystemPrompt: systemPrompt}
	switch err := given.Decode(&p); {
	case err != nil:
		return p, err
	case p.StepLimit < 0 || p.CommandTimeout < 0:
		return p, errors.New("step_limit and command_timeout cannot be negative; 0 is no limit")
	case p.OutputLimit < 1000 || p.OutputLimit > 1_000_000:
		return p, errors.New("output_limit: want 1000 to 1000000 bytes")
	}
	return p, cmp.Or(p.Check(), chat.CheckParams(p.API, nil))
}

type agent struct {
	model   string
	service *gateway.Service
}

func open(_ context.Context, s agents.Setup) (agents.Agent, error) {
	service, err := endpoint.Connect(s)
	return agent{s.Model.Model, service}, err
}

func (a agent) Access() agents.Access {
	return agents.Access{Service: a.service, Agent: atif.Agent{Name: "bash_agent", Version: version, Model: a.model}}
}

func (a agent) Check(job agents.Job) error {
	p, err := decode(job.Plan.HarnessParams)
	return cmp.Or(err, chat.CheckParams(p.API, a.service.Body), agents.CheckToldOfServers(job))
}

func (agent) Install(context.Context, agents.Job) error { return nil }
func (agent) Close() error                              { return nil }
