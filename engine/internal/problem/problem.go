// Package problem gathers what preflight finds, so that a cause that many tasks share is reported once.
package problem

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Problem is a cause of refusal or of warning, with the tasks that share it. One of the whole request has no tasks.
type Problem struct {
	Message string
	Tasks   []string
}

// String gives the message and the first few tasks.
func (p Problem) String() string {
	if len(p.Tasks) == 0 {
		return p.Message
	}
	const shown = 5
	tasks := "task " + p.Tasks[0]
	if len(p.Tasks) > 1 {
		tasks = fmt.Sprintf("%d tasks: %s", len(p.Tasks), strings.Join(p.Tasks[:min(shown, len(p.Tasks))], ", "))
	}
	if len(p.Tasks) > shown {
		tasks += ", …"
	}
	if strings.Contains(p.Message, "\n") {
		return fmt.Sprintf("%s\n  (%s)", p.Message, tasks)
	}
	return fmt.Sprintf("%s (%s)", p.Message, tasks)
}

// Refusal is the error of one or more problems.
type Refusal struct {
	Problems []Problem
	causes   []error
}

func (e *Refusal) Error() string {
	if len(e.Problems) == 1 {
		return e.Problems[0].String()
	}
	const shown = 50
	lines := []string{fmt.Sprintf("%d problems:", len(e.Problems))}
	for _, p := range e.Problems[:min(shown, len(e.Problems))] {
		lines = append(lines, strings.ReplaceAll(p.String(), "\n", "\n  "))
	}
	if len(e.Problems) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(e.Problems)-shown))
	}
	return strings.Join(lines, "\n- ")
}

// Unwrap returns the first error of each problem.
func (e *Refusal) Unwrap() []error { return e.causes }

// Refuse makes a refusal of any error.
func Refuse(err error) *Refusal {
	if refused, is := errors.AsType[*Refusal](err); is {
		return refused
	}
	return &Refusal{[]Problem{{Message: err.Error()}}, []error{err}}
}

// List groups errors by their text, in the order of first sight.
type List struct {
	// ByCause also groups tasks' messages that differ only in their place or their numbers, and shows the first. It
	// suits warnings. A refusal must show each place, as each has to be mended.
	ByCause bool

	Problems []Problem
	causes   []error
	index    map[string]int
	// named holds each problem's key with each of its tasks.
	named map[[2]string]bool
}

// particulars matches the file and line that start a message, and its numbers.
var particulars = regexp.MustCompile(`^(.*?:\d+|\S*/\S*): |\b\d+(\.\d+)?\b`)

// Add notes err, if it is not nil, for a task, which may be empty.
func (p *List) Add(task string, err error) {
	if err == nil {
		return
	}
	key := err.Error()
	if p.ByCause && task != "" {
		key = particulars.ReplaceAllString(key, "")
	}
	i, seen := p.index[key]
	if !seen {
		if p.index == nil {
			p.index, p.named = map[string]int{}, map[[2]string]bool{}
		}
		i = len(p.Problems)
		p.index[key], p.Problems, p.causes = i, append(p.Problems, Problem{Message: err.Error()}), append(p.causes, err)
	} else if first := p.causes[i].Error(); first != err.Error() {
		p.Problems[i].Message = first + ", and the like"
	}
	if pair := [2]string{key, task}; task != "" && !p.named[pair] {
		p.named[pair], p.Problems[i].Tasks = true, append(p.Problems[i].Tasks, task)
	}
}

// AddEach notes messages for a task.
func (p *List) AddEach(task string, messages []string) {
	for _, message := range messages {
		p.Add(task, errors.New(message))
	}
}

// Merge adds the problems of another list, which must not be ByCause.
func (p *List) Merge(other *List) {
	for i, problem := range other.Problems {
		p.Add("", other.causes[i])
		for _, task := range problem.Tasks {
			p.Add(task, other.causes[i])
		}
	}
}

// Err returns a [*Refusal], or nil if there is no problem.
func (p *List) Err() error {
	if len(p.Problems) == 0 {
		return nil
	}
	return &Refusal{p.Problems, p.causes}
}
