// Package tabular is the format of a benchmark that a package writes in Starlark: its task function turns rows into tasks,
// and each is graded by its test script, or by the benchmark's grade function, which may ask a judge.
package tabular

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/formats/internal/dataset"
	"github.com/galley/galley/engine/internal/formats/internal/judge"
	"github.com/galley/galley/engine/internal/rows"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/starlib"
)

// Code calls a benchmark's functions, wherever they run.
type Code interface {
	// Tasks gives take what the task function makes of each row, in order: nil for one that it leaves out.
	Tasks(ctx context.Context, rows []starlib.Row, params plan.Params, take func(int, *starlib.RowTask, []starlib.Remark, error)) error
	Grade(ctx context.Context, row starlib.Row, params plan.Params, work starlib.Work) (*starlib.Grade, []starlib.Remark, error)
}

type (
	sourceParams = dataset.Params
	judgeParams  = judge.Params
)

type params struct {
	sourceParams
	judgeParams
}

// Format returns that of one benchmark.
func Format(declared *starlib.Benchmark, code Code) formats.Format {
	return formats.Format{Params: params{}, Load: func(ctx context.Context, req formats.Request) (formats.Set, error) {
		return (&benchmark{declared: declared, code: code, req: req}).load(ctx)
	}}
}

// benchmark is what the tasks of one load share.
type benchmark struct {
	declared *starlib.Benchmark
	code     Code
	req      formats.Request
	data     *dataset.Dataset
	// judge is nil if nobody named one.
	judge *judge.Judge

	entries []formats.Entry
	// places has the row of each id so far.
	places map[string]string
	// waiting are the rows that are yet to become tasks, and at has their places.
	waiting []starlib.Row
	at      []string
	size    int
}

// Rows are read until there are this many, or their text is this large, and then become tasks.
const (
	batchRows  = 256
	batchBytes = 8 << 20
)

func (b *benchmark) load(ctx context.Context) (_ formats.Set, err error) {
	var p params
	if err := b.req.Params.Decode(&p); err != nil {
		return formats.Set{}, err
	}
	if b.judge, err = judge.New(p.judgeParams, b.req.Gateway); err != nil {
		return formats.Set{}, err
	}
	if b.places = map[string]string{}; b.req.Rows != nil {
		for _, row := range b.req.Rows {
			b.take(row)
		}
		err = b.addTasks(ctx)
		return formats.Set{Entries: b.entries}, err
	}
	if b.data, err = dataset.Open(ctx, b.req, p.sourceParams); err != nil {
		return formats.Set{}, err
	}
	err = b.data.Read(func(row rows.Row) (err error) {
		if row.Err == nil {
			b.take(row)
		}
		if len(b.waiting) == batchRows || b.size >= batchBytes || row.Err != nil {
			err = b.addTasks(ctx)
		}
		if row.Err != nil {
			b.entries = append(b.entries, formats.Entry{ID: row.Place, Err: row.Err})
		}
		return err
	})
	if err == nil {
		err = b.addTasks(ctx)
	}
	return formats.Set{Entries: b.entries, Revision: b.data.Revision}, err
}

func (b *benchmark) take(row rows.Row) {
	names, cells := row.AsWritten()
	b.waiting, b.at = append(b.waiting, starlib.Row{Names: names, Cells: cells}), append(b.at, row.Place)
	b.size += b.waiting[len(b.waiting)-1].Size()
}

func (b *benchmark) addTasks(ctx context.Context) error {
	from, at, next := b.waiting, b.at, 0
	b.waiting, b.at, b.size = nil, nil, 0
	err := b.code.Tasks(ctx, from, b.req.Declared, func(i int, made *starlib.RowTask, warnings []starlib.Remark, err error) {
		entry := formats.Entry{ID: at[i], Err: err} // the error has no place of a row, so that like ones are grouped
		if next = i + 1; made == nil && err == nil {
			return
		} else if err == nil {
			entry = b.entry(from[i], at[i], made)
		}
		for _, w := range warnings {
			entry.Warnings = append(entry.Warnings, w.From+w.Text)
		}
		b.entries = append(b.entries, entry)
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s: %w", at[next], err)
	}
	return err
}

func (b *benchmark) entry(row starlib.Row, place string, made *starlib.RowTask) formats.Entry {
	if first, taken := b.places[made.ID]; taken {
		return formats.Entry{ID: made.ID, Err: fmt.Errorf("%s: the task's id is also that of %s", place, first)}
	}
	b.places[made.ID] = place
	t := &definition{benchmark: b, RowTask: made, place: place}
	entry := formats.Entry{ID: made.ID, Task: t, Facts: &plan.Task{
		ID: made.ID, Metadata: maps.Clone(made.Metadata), Workdir: made.Workdir, User: made.User, Env: made.Env,
		Timeouts: made.Timeouts, Network: made.Network,
		Environment: plan.TaskEnvironment{DockerImage: made.Image, Resources: made.Resources},
	}}
	if entry.Facts.Timeouts.Verifier == 0 {
		entry.Facts.Timeouts.Verifier = 600
	}
	if made.Test == "" {
		if t.row = row; b.declared.AsksJudge && b.judge == nil {
			entry.Warnings = []string{judge.Missing}
		}
	}
	if b.req.Actor == task.OnlyAnswers && len(made.Files)+len(made.Attachments) > 0 {
		entry.Warnings = append(entry.Warnings, "the harness runs no command, so the model does not see the task's files")
	}
	entry.NoTurnSandbox, entry.NoVerifierSandbox = !t.turnNeedsSandbox(), made.Test == ""
	entry.Fresh = entry.NoTurnSandbox || entry.NoVerifierSandbox
	return formats.Stow(b.req.Stowage, entry, content{made, t.row}, func(c content) task.Task {
		return &definition{benchmark: b, RowTask: c.Made, place: place, row: c.Row}
	}, t.supports())
}

// content is what a task has of its own.
type content struct {
	Made *starlib.RowTask
	Row  starlib.Row
}

// definition is a task.
type definition struct {
	*benchmark
	*starlib.RowTask
	place string
	// row is kept only for the grade function.
	row starlib.Row
}

// Made returns what the task function made of a task's row, or nil if the task is of another format.
func Made(t task.Task) *starlib.RowTask {
	if made, ok := t.(*definition); ok {
		return made.RowTask
	}
	return nil
}

func (t *definition) turnNeedsSandbox() bool {
	gradedByFiles := t.Test != "" || len(t.Collect) > 0
	switch t.req.Actor {
	case task.RunsCommands:
		return true
	case task.RunsSolution:
		return gradedByFiles || t.Solution != ""
	case task.OnlyAnswers:
		return false
	}
	return gradedByFiles
}

func (t *definition) Supports(s task.Setting) error { return t.supports()(s) }

// supports returns a function that holds nothing of the task.
func (t *definition) supports() func(task.Setting) error {
	var refusal error
	switch {
	case t.req.Actor == task.OnlyAnswers && len(t.Collect) > 0:
		refusal = errors.New("the task is graded by the files that an agent leaves, and the harness runs no command")
	case t.req.Actor == task.OnlyAnswers && t.Test != "" && !t.asScript().ReadsAnswer():
		refusal = errors.New("the harness only answers, and the task's test does not read $GALLEY_ANSWER_FILE: " +
			"use an agent with tools, such as bash_agent")
	}
	needsImage := t.Image != "" && (t.Test != "" || t.turnNeedsSandbox())
	return func(s task.Setting) error {
		if refusal == nil && needsImage && s.Provider.OnHost {
			return fmt.Errorf("the task needs its image, and %s", s.Provider.LacksImages(providers.Spec{Plan: s.Plan}))
		}
		return refusal
	}
}
