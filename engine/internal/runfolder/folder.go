// Package runfolder writes the folder that package results reads, with secrets redacted, as the one process that holds
// its lock. Logs grow in place; every other file is written whole or not at all.
package runfolder

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/galley/galley/engine/internal/owner"
	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

const (
	lockFile  = ".lock"
	plansFile = "plans.jsonl"
)

// Folder is a run folder, locked for writing.
type Folder struct {
	results.Folder
	lock    *flock.Flock
	secrets *redact.Secrets
	events  *os.File
}

// Create makes the folder dir for a run, with what fill puts in it. It is built under another name, so that it appears
// complete and already locked.
func Create(dir string, run results.Run, secrets *redact.Secrets, fill func(*Folder) error) (_ *Folder, err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	removeAbandoned(filepath.Dir(dir))
	staging := filepath.Join(filepath.Dir(dir), stagingPrefix+rand.Text()[:8])
	if err := os.Mkdir(staging, 0o755); err != nil {
		return nil, err
	}
	f := &Folder{Folder: results.Folder{Dir: staging, Run: run}, lock: flock.New(filepath.Join(staging, lockFile)), secrets: secrets}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.Close(), os.RemoveAll(staging))
		}
	}()
	if err := f.lock.Lock(); err != nil {
		return nil, err
	}
	if err := errors.Join(f.SaveRun(), fill(f)); err != nil {
		return nil, err
	}
	if err := os.Rename(staging, dir); err != nil {
		return nil, err
	}
	f.Dir = dir
	return f, nil
}

const stagingPrefix = ".galley-new-"

// removeAbandoned removes the folders that a galley was building when it was killed, which may hold a copy of a run.
func removeAbandoned(resultsDir string) {
	entries, _ := os.ReadDir(resultsDir) // what cannot be removed only takes room
	for _, entry := range entries {
		dir := filepath.Join(resultsDir, entry.Name())
		if !strings.HasPrefix(entry.Name(), stagingPrefix) {
			continue
		} else if _, err := os.Stat(filepath.Join(dir, results.RunFile)); err != nil {
			continue // its maker may be about to lock it
		}
		lock := flock.New(filepath.Join(dir, lockFile))
		if free, _ := lock.TryLock(); free {
			_ = os.RemoveAll(dir)
		}
		lock.Close()
	}
}

var unsafeInName = regexp.MustCompile(`^[.-]|[^A-Za-z0-9._-]+`)

// NameFolders gives each task that has no folder yet its id as one, where that is safe even on a disk that ignores case.
func NameFolders(tasks []*results.Task) {
	taken := map[string]bool{}
	for _, task := range tasks {
		taken[strings.ToLower(task.Folder)] = true
	}
	for _, task := range tasks {
		if task.Folder != "" {
			continue
		}
		name := unsafeInName.ReplaceAllString(task.ID, "_")
		if name != task.ID || len(name) > 150 || taken[strings.ToLower(name)] {
			sum := sha256.Sum256([]byte(task.ID))
			name = fmt.Sprintf("%.100s-%x", name, sum[:5])
		}
		task.Folder, taken[strings.ToLower(name)] = name, true
	}
}

// Read opens the run folder dir with no lock, to copy from. Nothing may be written through it.
func Read(dir string, secrets *redact.Secrets) (*Folder, error) {
	stored, err := results.Read(dir)
	if err != nil {
		return nil, err
	}
	return &Folder{Folder: *stored, secrets: secrets}, nil
}

// Open locks the run folder dir, to resume it.
func Open(dir string, secrets *redact.Secrets) (*Folder, error) {
	stored, err := results.Read(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{lock: flock.New(filepath.Join(dir, lockFile)), secrets: secrets}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is locked: another galley%s is still running it", dir, holder(stored.Run.Owners))
	}
	if stored, err = results.Read(dir); err != nil { // again, now that it cannot change
		return nil, errors.Join(err, f.Close())
	}
	f.Folder = *stored
	return f, nil
}

func holder(owners []string) string {
	if len(owners) == 0 {
		return ""
	}
	return " (" + owner.Describe(owners[len(owners)-1]) + ")"
}

// Close releases the lock.
func (f *Folder) Close() (err error) {
	if f.events != nil {
		err = f.events.Close()
	}
	if f.lock != nil {
		err = errors.Join(err, f.lock.Close())
	}
	return err
}

// SaveRun stores f.Run.
func (f *Folder) SaveRun() error { return f.writeJSON(filepath.Join(f.Dir, results.RunFile), f.Run) }

// SaveSummary stores s, for those who read the folder without galley.
func (f *Folder) SaveSummary(s *results.Summary) error {
	return f.writeJSON(filepath.Join(f.Dir, "summary.json"), s)
}

// Plans returns the run's plans, by task.
func (f *Folder) Plans() (map[string]plan.Plan, error) {
	file := filepath.Join(f.Dir, plansFile)
	data, err := os.ReadFile(file)
	plans := map[string]plan.Plan{}
	for line := range bytes.Lines(data) {
		var p plan.Plan
		if err := json.Unmarshal(line, &p); err != nil {
			return nil, fmt.Errorf("%s is damaged: %w", file, err)
		}
		plans[p.Task] = p
	}
	return plans, err
}

// SaveTasks stores the plans and the metadata of f.Run's tasks, which are given by id.
func (f *Folder) SaveTasks(planOf func(id string) (plan.Plan, error), metadataOf func(id string) (plan.Params, error)) error {
	lines := func(name string, record func(id string) (any, error)) error {
		return write(filepath.Join(f.Dir, name), func(w io.Writer) error {
			for _, task := range slices.Concat(f.Run.Tasks, f.Run.Excluded) {
				line, err := record(task.ID)
				if err != nil {
					return err
				} else if err := f.encode(w, line, ""); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return errors.Join(
		lines(plansFile, func(id string) (any, error) { return planOf(id) }),
		lines(results.TasksFile, func(id string) (any, error) {
			metadata, err := metadataOf(id)
			return results.TaskRecord{ID: id, Metadata: metadata}, err
		}))
}

// SetAside moves a task's attempts among the replaced ones, in one step, so that it has none.
func (f *Folder) SetAside(task results.Task) error {
	from, to := filepath.Join(f.Dir, results.AttemptsDir, task.Folder), filepath.Join(f.Dir, results.ReplacedDir, task.Folder)
	if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	for rerun := 1; ; rerun++ {
		if err := os.Rename(from, filepath.Join(to, strconv.Itoa(rerun))); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}
