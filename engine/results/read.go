package results

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/galley/galley/engine/plan"
)

// PredictorFile is in the folder of an attempt that handed in a prediction. It holds the name of the model that made that.
const PredictorFile = "model_name.txt"

// Folder is a run folder, open for reading. The run may still be going.
type Folder struct {
	Dir string
	Run Run
}

// Read opens the run folder at dir.
func Read(dir string) (*Folder, error) {
	f := &Folder{Dir: dir}
	file := filepath.Join(dir, RunFile)
	// The version comes first, as a later format may not fit Run.
	var head struct{ Version int }
	err := readJSON(dir, RunFile, &head)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, notARunFolder(dir)
	case err != nil:
		return nil, err
	case head.Version > Version:
		return nil, fmt.Errorf("%s has format version %d, and this galley reads up to %d: upgrade galley", file, head.Version, Version)
	}
	if err := readJSON(dir, RunFile, &f.Run); err != nil {
		return nil, err
	}
	const maxK = 1 << 20
	unsafe := slices.ContainsFunc(slices.Concat(f.Run.Tasks, f.Run.Excluded), func(t Task) bool { return !filepath.IsLocal(t.Folder) })
	if head.Version < 1 || f.Run.K < 1 || f.Run.K > maxK || unsafe {
		return nil, fmt.Errorf("%s is not a run's file, or is damaged", file)
	}
	if head.Version == 1 {
		dropIdleParams(f.Run.Request.Benchmark.Params)
	}
	if err := f.checkAttemptsDir(); err != nil {
		return nil, err
	}
	return f, nil
}

// dropIdleParams removes the benchmark parameters of version 1 that had no effect, and that galley no longer takes.
func dropIdleParams(params plan.Params) {
	for _, key := range []string{"aggregation_mode", "category_hierarchy", "evaluation_repo_dir"} {
		delete(params, key)
	}
	judge, _ := params["judge_model"].(map[string]any)
	delete(judge, "api_protocol")
}

// TaskRecord is a line of tasks.jsonl.
type TaskRecord struct {
	ID       string      `json:"id"`
	Metadata plan.Params `json:"metadata,omitempty"`
}

// Metadata returns each task's metadata, by id. A folder of version 1 has none.
func (f *Folder) Metadata() (map[string]plan.Params, error) {
	all := map[string]plan.Params{}
	file, err := f.Open(TasksFile)
	if errors.Is(err, fs.ErrNotExist) {
		return all, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, math.MaxInt); lines.Scan(); {
		var task TaskRecord
		if err := decode(filepath.Join(f.Dir, TasksFile), lines.Bytes(), &task); err != nil {
			return nil, err
		}
		all[task.ID] = task.Metadata
	}
	return all, lines.Err()
}

func notARunFolder(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) {
		if _, err := os.Stat(filepath.Join(dir, entry.Name(), RunFile)); err == nil {
			return fmt.Errorf("%s is not a run folder, but holds some, such as %s", dir, filepath.Join(dir, entry.Name()))
		}
	}
	if _, err := os.Stat(dir); err != nil && filepath.Base(dir) == dir {
		return fmt.Errorf("%s is not a run folder: give a path, such as results/%[1]s for a run or results/%[1]s.experiment.json for an experiment", dir)
	}
	return fmt.Errorf("%s is not a run folder: it has no %s", dir, RunFile)
}

// AttemptDir returns the folder of a task's attempt.
func (f *Folder) AttemptDir(task Task, number int) string {
	return filepath.Join(f.Dir, AttemptsDir, task.Folder, strconv.Itoa(number))
}

// Attempt returns a stored result. If there is none the attempt is pending; so it is, with an error, if it is unreadable.
// A pending attempt has what it has cost so far.
func (f *Folder) Attempt(task Task, number int) (Attempt, error) {
	return f.readAttempt(filepath.Join(AttemptsDir, task.Folder, strconv.Itoa(number)), task, number)
}

// Replaced returns the attempts at a task that reruns have set aside.
func (f *Folder) Replaced(task Task) (all []Attempt) {
	dir := filepath.Join(ReplacedDir, task.Folder)
	reruns, _ := os.ReadDir(filepath.Join(f.Dir, dir)) // most tasks have none
	for _, rerun := range reruns {
		for number := 1; number <= f.Run.K; number++ {
			dir := filepath.Join(dir, rerun.Name(), strconv.Itoa(number))
			if _, err := os.Stat(filepath.Join(f.Dir, dir)); err == nil {
				a, _ := f.readAttempt(dir, task, number) // one that is damaged still counts
				all = append(all, a)
			}
		}
	}
	return all
}

// readAttempt takes a folder inside the run's.
func (f *Folder) readAttempt(dir string, task Task, number int) (Attempt, error) {
	file := filepath.Join(dir, ResultFile)
	var a Attempt
	err := readJSON(f.Dir, file, &a)
	if err == nil && (a.Task != task.ID || a.Number != number || !a.whole()) {
		err = fmt.Errorf("%s is damaged", filepath.Join(f.Dir, file))
	}
	if err == nil {
		a.Dir = filepath.Join(f.Dir, dir)
		return a, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	var soFar Attempt
	_ = readJSON(f.Dir, filepath.Join(dir, ProgressFile), &soFar) // there is none until the attempt has cost something
	return Attempt{
		Task: task.ID, Number: number, Status: Pending, Usage: soFar.Usage, JudgeUsage: soFar.JudgeUsage, Retries: soFar.Retries,
	}, err
}

func (a Attempt) whole() bool {
	switch a.Status {
	case Passed, Failed:
		return a.Score != nil
	case Errored:
		return a.Error != nil
	default:
		return a.Status == Ungraded
	}
}

// Plan returns the plan that the attempt ran.
func (a Attempt) Plan() (PlanRecord, error) {
	var record PlanRecord
	err := readJSON(a.Dir, PlanFile, &record)
	return record, err
}

func readJSON(dir, name string, into any) error {
	data, err := readAll(openIn(dir, name))
	if err != nil {
		return err
	}
	return decode(filepath.Join(dir, name), data, into)
}

func decode(file string, data []byte, into any) error {
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", file, err)
	}
	return nil
}
