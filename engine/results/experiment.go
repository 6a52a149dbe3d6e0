package results

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// ExperimentSuffix follows an experiment's id in the name of its file, which lies beside its run folders.
	ExperimentSuffix = ".experiment.json"
	// ExperimentVersion is the version of that file's format that this galley writes.
	ExperimentVersion = 1
	// MaxExperimentID is the longest that an id may be, which leaves room in its runs' ids for their names.
	MaxExperimentID = 50
)

// Experiment is the file that lists the runs which were made as one.
type Experiment struct {
	Version int       `json:"version"`
	ID      string    `json:"experiment"`
	Created time.Time `json:"created"`
	Galley  string    `json:"galley,omitempty"`
	// These limits hold for all the runs together.
	Concurrency int     `json:"task_concurrency,omitempty"`
	MaxCost     float64 `json:"max_cost,omitempty"`
	MaxTokens   int64   `json:"max_tokens,omitempty"`
	// Flags are those that were typed for it, in order, and that still hold.
	Flags []ExperimentFlag `json:"flags,omitempty"`

	Runs []ExperimentRun `json:"runs"`
	// Dir holds the file and the run folders. It is set on reading, not stored.
	Dir string `json:"-"`
}

// ExperimentFlag is one use of a flag of galley run.
type ExperimentFlag struct {
	Name string `json:"name"`
	// Value has [plan.Redacted] in place of a secret.
	Value string `json:"value"`
	// WorkingDir is where it was typed, and is relative to the folder of the experiment's file.
	WorkingDir string `json:"working_dir,omitempty"`
}

// ExperimentRun is one of an experiment's runs.
type ExperimentRun struct {
	// ID is also the name of its folder.
	ID string `json:"run_id"`
	// Name is set if the user gave it one.
	Name      string `json:"name,omitempty"`
	Benchmark string `json:"benchmark"`
	Harness   string `json:"harness"`
	Model     string `json:"model,omitempty"`
	// Endpoint is the model's address as it was last given, without its secrets.
	Endpoint string `json:"model_endpoint,omitempty"`
	// Variant tells apart runs that are otherwise alike. It is a digest of their parameters, less any secret.
	Variant string `json:"variant,omitempty"`
}

// ReadExperiment opens an experiment's file. If there is none, the error wraps [io/fs.ErrNotExist].
func ReadExperiment(path string) (*Experiment, error) {
	// The version comes first, as a later format may not fit Experiment.
	var head struct{ Version int }
	data, err := readAll(openPlain(os.OpenFile, path))
	if err != nil {
		return nil, err
	} else if err := decode(path, data, &head); err != nil {
		return nil, err
	} else if head.Version > ExperimentVersion {
		return nil, fmt.Errorf("%s has format version %d, and this galley reads up to %d: upgrade galley", path, head.Version, ExperimentVersion)
	}
	e := &Experiment{Dir: filepath.Dir(path)}
	if err := decode(path, data, e); err != nil {
		return nil, err
	}
	seen := map[string]bool{".": true}
	misnamed := slices.ContainsFunc(e.Runs, func(run ExperimentRun) bool {
		defer func() { seen[run.ID] = true }()
		return seen[run.ID] || !filepath.IsLocal(run.ID) || filepath.Base(run.ID) != run.ID
	})
	if e.Version < 1 || e.ID == "" || len(e.Runs) == 0 || misnamed {
		return nil, fmt.Errorf("%s is not an experiment's file, or is damaged", path)
	}
	return e, nil
}

// Dirs returns the folders of its runs, in order.
func (e *Experiment) Dirs() []string {
	dirs := make([]string, len(e.Runs))
	for i, run := range e.Runs {
		dirs[i] = filepath.Join(e.Dir, run.ID)
	}
	return dirs
}
