package planner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/task"
)

type briefed struct {
	task.Step
	brief task.Brief
}

func (b briefed) Brief() (task.Brief, error) { return b.brief, nil }

func TestEachConversationGetsTheExtraInstructionOnce(t *testing.T) {
	step := instructed{briefed{brief: task.Brief{Prompts: []string{"a", "b", "c"}, Restarts: []int{2}, Statement: "s"}}, "x"}
	for range 2 {
		brief, err := step.Brief()
		require.NoError(t, err)
		assert.Equal(t, task.Brief{Prompts: []string{"a\n\nx", "b", "c\n\nx"}, Restarts: []int{2}, Statement: "s\n\nx"}, brief)
	}
}
