package recipe

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/galley/galley/engine/internal/packages"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/starlib"
)

// The packages' benchmarks and harnesses. Their functions are called until the registry is closed, which for these is
// when the run ends.

// code says where functions run.
type code struct {
	// Builtin is true for galley's own.
	Builtin bool
	// worker is nil if they run in this process. Otherwise place is among all of their kind that it has loaded.
	worker *supervisor
	place  int
}

// Benchmark is one that a package exports.
type Benchmark struct {
	*starlib.Benchmark
	code
	folder *packages.Package
}

// Harness is one that a package exports.
type Harness struct {
	*starlib.Harness
	code
}

// Benchmarks returns the built-in ones, then each package's. Their ids may clash.
func (r *Registry) Benchmarks() []Benchmark { return slices.Clone(r.benchmarks) }

// Harnesses is like [Registry.Benchmarks].
func (r *Registry) Harnesses() []Harness { return slices.Clone(r.harnesses) }

// addDeclared takes in those of the next package, whose folder is nil if it is loaded in this process.
func (r *Registry) addDeclared(benchmarks []*starlib.Benchmark, harnesses []*starlib.Harness, folder *packages.Package) {
	c := code{Builtin: len(r.packages) == 0}
	if folder != nil {
		c.worker = r.worker
	}
	for _, b := range benchmarks {
		c.place = len(r.benchmarks) - len(r.own.Benchmarks)
		r.benchmarks = append(r.benchmarks, Benchmark{b, c, folder})
	}
	for _, h := range harnesses {
		c.place = len(r.harnesses) - len(r.own.Harnesses)
		r.harnesses = append(r.harnesses, Harness{h, c})
	}
}

// DataPath returns the file or folder in its package that the benchmark names as its path, or "".
func (b Benchmark) DataPath() (string, error) {
	if b.Path == "" || b.folder == nil {
		return "", nil
	}
	libraries, _ := starlib.SplitName(b.Path)
	top, err := b.folder.Path(starlib.JoinName(libraries, "."))
	if err != nil {
		return "", fmt.Errorf("%s: %w", b.Subject(), err)
	}
	path, _ := b.folder.Path(b.Path) // it has the same libraries
	top, _ = filepath.EvalSymlinks(top)
	target, err := filepath.EvalSymlinks(path)
	if inside, _ := filepath.Rel(top, target); err == nil && !filepath.IsLocal(inside) {
		return "", fmt.Errorf("%s: its path is a link that leads out of the package: name that data with --path", b.Subject())
	}
	return path, nil
}

// maxBatch bounds the bytes of the rows that the worker holds at once.
const maxBatch = 2 << 20

// Tasks calls the task function on each row, and gives each result to take, in order. The task is nil for a row that is
// left out. It gives up at a row that hits a limit.
func (b Benchmark) Tasks(ctx context.Context, rows []starlib.Row, params plan.Params, take func(int, *starlib.RowTask, []Remark, error)) error {
	for first := 0; first < len(rows) && ctx.Err() == nil; {
		if b.worker == nil {
			task, warnings, err := b.Task(rows[first], params)
			take(first, task, warnings, err)
			first++
			continue
		}
		end := first
		for size := 0; end < len(rows) && size < maxBatch; end++ {
			size += rows[end].Size()
		}
		err := b.worker.use(ctx, func(p *process) error {
			p.send(order{Call: &callJob{Place: b.place, Params: params, Rows: rows[first:end]}})
			for ; first < end; first++ {
				a, err := p.awaitUpTo(maxCallAnswer, b.Subject)
				if err != nil && (a.Failure == nil || a.Failure.Limit) {
					p.end() // it may be at work on later rows
					return err
				}
				take(first, a.Task, a.Warnings, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// Grade calls the grade function.
func (b Benchmark) Grade(ctx context.Context, row starlib.Row, params plan.Params, work starlib.Work) (*starlib.Grade, []Remark, error) {
	if b.worker == nil {
		return b.Benchmark.Grade(row, params, work)
	}
	a, err := b.call(ctx, callJob{Params: params, Rows: []starlib.Row{row}, Work: &work}, b.Subject)
	return a.Grade, a.Warnings, err
}

// Launch calls the functions that say what to run.
func (h Harness) Launch(ctx context.Context, params plan.Params, model starlib.Model) (starlib.Launch, error) {
	if err := normalize(&params, &model.Params); err != nil {
		return starlib.Launch{}, err
	} else if h.worker == nil {
		return h.Harness.Launch(params, model)
	}
	a, err := h.call(ctx, callJob{Params: params, Model: &model}, h.Subject)
	return a.Launch, err
}

// StopReason calls the stop_reason function.
func (h Harness) StopReason(ctx context.Context, line string) (string, error) {
	if h.worker == nil {
		return h.Harness.StopReason(line)
	}
	a, err := h.call(ctx, callJob{Line: line}, h.Subject)
	return a.StopReason, err
}

// maxCallAnswer leaves room for the encoding.
const maxCallAnswer = starlib.MaxTaskSize + maxAnswerSize

func (c code) call(ctx context.Context, job callJob, subject func() string) (a answer, err error) {
	job.Place = c.place
	err = c.worker.use(ctx, func(p *process) error {
		p.send(order{Call: &job})
		a, err = p.awaitUpTo(maxCallAnswer, subject)
		return err
	})
	return a, err
}

// call is the worker's side.
func (w *worker) call(job *callJob) {
	switch {
	case job.Work != nil:
		grade, warnings, err := w.benchmarks[job.Place].Grade(job.Rows[0], job.Params, *job.Work)
		w.answer(answer{Grade: grade, Warnings: warnings}, err)
	case job.Rows != nil:
		for _, row := range job.Rows {
			task, warnings, err := w.benchmarks[job.Place].Task(row, job.Params)
			w.answer(answer{Task: task, Warnings: warnings}, err)
		}
	case job.Model != nil:
		launch, err := w.harnesses[job.Place].Launch(job.Params, *job.Model)
		w.answer(answer{Launch: launch}, err)
	default:
		reason, err := w.harnesses[job.Place].StopReason(job.Line)
		w.answer(answer{StopReason: reason}, err)
	}
}
