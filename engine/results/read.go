package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Folder is a run folder, open for reading. The run may still be going.
type Folder struct {
	Dir string
	Run Run
}

// RunFile is the name of the file that makes a folder a run folder.
const RunFile = "run.json"

// Read opens the run folder at dir.
func Read(dir string) (*Folder, error) {
	f := &Folder{Dir: dir}
	file := filepath.Join(dir, RunFile)
	// The version comes first, as a later format may not fit Run.
	var head struct{ Version int }
	err := readJSON(file, &head)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, notARunFolder(dir)
	case err != nil:
		return nil, err
	case head.Version > Version:
		return nil, fmt.Errorf("%s has format version %d, and this galley reads up to %d: upgrade galley", file, head.Version, Version)
	}
	if err := readJSON(file, &f.Run); err != nil {
		return nil, err
	}
	const maxK = 1 << 20
	unsafe := slices.ContainsFunc(f.Run.Tasks, func(t Task) bool { return !filepath.IsLocal(t.Folder) })
	if head.Version < 1 || f.Run.K < 1 || f.Run.K > maxK || unsafe {
		return nil, fmt.Errorf("%s is not a run's file, or is damaged", file)
	}
	return f, nil
}

func notARunFolder(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) {
		if _, err := os.Stat(filepath.Join(dir, entry.Name(), RunFile)); err == nil {
			return fmt.Errorf("%s is not a run folder, but holds some, such as %s", dir, filepath.Join(dir, entry.Name()))
		}
	}
	return fmt.Errorf("%s is not a run folder: it has no %s", dir, RunFile)
}

// AttemptDir returns the folder of a task's attempt.
func (f *Folder) AttemptDir(task Task, number int) string {
	return filepath.Join(f.Dir, "attempts", task.Folder, strconv.Itoa(number))
}

// Attempt returns a stored result. If there is none the attempt is pending; so it is, with an error, if it is unreadable.
func (f *Folder) Attempt(task Task, number int) (Attempt, error) {
	dir := f.AttemptDir(task, number)
	file := filepath.Join(dir, ResultFile)
	var a Attempt
	err := readJSON(file, &a)
	if err == nil && (a.Task != task.ID || a.Number != number || !a.whole()) {
		err = fmt.Errorf("%s is damaged", file)
	}
	if err == nil {
		a.Dir = dir
		return a, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return Attempt{Task: task.ID, Number: number, Status: Pending}, err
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
	err := readJSON(filepath.Join(a.Dir, PlanFile), &record)
	return record, err
}

func readJSON(file string, into any) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", file, err)
	}
	return nil
}
