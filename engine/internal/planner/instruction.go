package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/internal/textfile"
	"github.com/galley/galley/engine/plan"
)

const (
	maxExtraInstruction = 256 << 10
	paragraphBreak      = "\n\n"
)

// readInstruction puts the user's extra instruction in the request. That has the text itself, so a resume needs no file.
func (s *Planner) readInstruction() error {
	var parts []string
	for _, path := range s.opts.ExtraInstructionPaths {
		text, err := textfile.ReadGiven(path, maxExtraInstruction)
		if err != nil {
			return fmt.Errorf("--extra-instruction-path: %w", err)
		} else if strings.TrimSpace(text) == "" {
			return fmt.Errorf("--extra-instruction-path: %s is empty", path)
		}
		parts = append(parts, text)
	}
	for _, text := range s.opts.ExtraInstructions {
		if strings.TrimSpace(text) == "" {
			return errors.New("--extra-instruction is empty")
		} else if err := textfile.Check("--extra-instruction", text); err != nil {
			return err
		}
		parts = append(parts, text)
	}
	whole := strings.Join(parts, paragraphBreak)
	if len(whole) > maxExtraInstruction {
		return fmt.Errorf("the extra instruction is larger than the limit of %d KiB", maxExtraInstruction>>10)
	}
	s.private.ExtraInstruction = whole
	s.request.ExtraInstruction = s.secrets.AddFrom(plan.Params{"": whole})[""].(string)
	return nil
}

// ExtraInstruction is that of the request which was planned, less any secret.
func (s *Planner) ExtraInstruction() string { return s.secrets.String(s.request.ExtraInstruction) }

func (s *Planner) recallInstruction(refused *problem.List) {
	o, stored := &s.opts, s.earlier.Run.Request.ExtraInstruction
	if stored == "" || len(o.ExtraInstructions)+len(o.ExtraInstructionPaths) > 0 {
		return
	}
	o.ExtraInstructions = []string{stored}
	if strings.Contains(stored, plan.Redacted) && !s.gradesOnly() && !s.plansOnly {
		refused.Add("", errors.New("the run had a secret in its extra instruction, and did not store it: give the instruction again"))
	}
}

// instructed is a step whose agent gets an extra instruction at the start of each conversation.
type instructed struct {
	task.Step
	extra string
}

func (s instructed) Brief() (task.Brief, error) {
	brief, err := s.Step.Brief()
	brief.Prompts = slices.Clone(brief.Prompts)
	for i := range brief.Prompts {
		if i == 0 || slices.Contains(brief.Restarts, i) {
			brief.Prompts[i] += paragraphBreak + s.extra
		}
	}
	if brief.Statement != "" {
		brief.Statement += paragraphBreak + s.extra
	}
	return brief, err
}
