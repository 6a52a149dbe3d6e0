// Package judge asks a model to score an agent's work, for the benchmarks that have no tests.
package judge

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/galley/galley/engine/plan"
)

// Params are the benchmark parameters that choose a judge.
type Params struct {
	// Model is a model's id, or an object with id, base_url, api_key and params.
	Model   any          `json:"judge_model"`
	Timeout plan.Seconds `json:"judge_timeout_seconds"`
}

// Judge is a model that scores.
type Judge struct {
	ID string
}

// New returns the judge that the user chose, or nil if they chose none.
func New(p Params) (*Judge, error) {
	if p.Model == nil {
		return nil, nil
	}
	return &Judge{ID: fmt.Sprint(p.Model)}, nil
}

// Ready checks that the judge can be asked.
func (j *Judge) Ready(func(string)) error {
	return errors.New("judge_model: galley has no model client yet")
}

// Ask puts a question to the judge.
func (j *Judge) Ask(context.Context, io.Writer, string, string, func([]byte) error) error {
	return j.Ready(nil)
}
