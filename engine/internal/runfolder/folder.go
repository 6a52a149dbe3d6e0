// Package runfolder writes the folder that package results reads. Every file is written whole or not at all, with
// secrets redacted, by the one process that holds the folder's lock.
package runfolder

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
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
}

// Create makes the folder dir for a run and its plans. It is built under another name, so that it appears complete
// and already locked.
func Create(dir string, run results.Run, plans []plan.Plan, secrets *redact.Secrets) (_ *Folder, err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	staging := filepath.Join(filepath.Dir(dir), fmt.Sprintf(".%s.%s", filepath.Base(dir), rand.Text()[:8]))
	if err := os.Mkdir(staging, 0o755); err != nil {
		return nil, err
	}
	nameFolders(run.Tasks)
	f := &Folder{results.Folder{Dir: staging, Run: run}, flock.New(filepath.Join(staging, lockFile)), secrets}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.Close(), os.RemoveAll(staging))
		}
	}()
	if err := f.lock.Lock(); err != nil {
		return nil, err
	}
	err = write(filepath.Join(staging, plansFile), func(w io.Writer) error {
		for _, p := range plans {
			if err := f.encode(w, p, ""); err != nil {
				return err
			}
		}
		return nil
	})
	if err := errors.Join(err, f.SaveRun()); err != nil {
		return nil, err
	}
	if err := os.Rename(staging, dir); err != nil {
		return nil, err
	}
	f.Dir = dir
	return f, nil
}

var unsafeInName = regexp.MustCompile(`^[.-]|[^A-Za-z0-9._-]+`)

// nameFolders gives each task its id as a folder's name where that is safe, even on a disk that ignores case.
func nameFolders(tasks []results.Task) {
	taken := map[string]bool{}
	for i, task := range tasks {
		name := unsafeInName.ReplaceAllString(task.ID, "_")
		if name != task.ID || len(name) > 150 || taken[strings.ToLower(name)] {
			sum := sha256.Sum256([]byte(task.ID))
			name = fmt.Sprintf("%.100s-%x", name, sum[:5])
		}
		tasks[i].Folder, taken[strings.ToLower(name)] = name, true
	}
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
func (f *Folder) Close() error { return f.lock.Close() }

// SaveRun stores f.Run.
func (f *Folder) SaveRun() error { return f.writeJSON(filepath.Join(f.Dir, results.RunFile), f.Run) }

// SaveSummary stores s, for those who read the folder without galley.
func (f *Folder) SaveSummary(s *results.Summary) error {
	return f.writeJSON(filepath.Join(f.Dir, "summary.json"), s)
}

// Plans returns the plans that the run began with, by task.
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
