package results

import (
	"errors"
	"math"
)

// Summary is the outcome of a run, or of several that are parts of one.
type Summary struct {
	RunID     string `json:"run_id"`
	Benchmark string `json:"benchmark"`
	Harness   string `json:"harness"`
	Model     string `json:"model,omitempty"`
	Provider  string `json:"provider"`
	// Dirs are the run folders that it covers.
	Dirs []string `json:"dirs"`

	// Total counts attempts, and is the sum of the five counts after it.
	Total    int `json:"total"`
	Passed   int `json:"passed"`
	Failed   int `json:"failed"`
	Errors   int `json:"errors"`
	Pending  int `json:"pending"`
	Ungraded int `json:"ungraded,omitempty"`
	// MeanScore is over all attempts, with 0 for each that has no score. It is nil if the run had no judge.
	MeanScore *float64 `json:"mean_score,omitempty"`
	// PassAtK has an entry for each k up to the run's attempts at a task. It is empty if the run had no judge.
	PassAtK []PassAtK `json:"pass_at_k,omitempty"`
	Usage   Usage     `json:"usage,omitzero"`

	Warnings []string  `json:"warnings,omitempty"`
	Attempts []Attempt `json:"attempts"`
}

// Summarize reads run folders. Several must be parts of one run: the same request and recipes, and no task twice.
// Where they are shards and some are missing, those shards' attempts count as pending, and a warning says so.
func Summarize(dirs ...string) (*Summary, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no run folder was given")
	}
	var folders []*Folder
	for _, dir := range dirs {
		f, err := Read(dir)
		if err != nil {
			return nil, err
		}
		folders = append(folders, f)
	}
	whole, err := merge(folders)
	if err != nil {
		return nil, err
	}

	run := folders[0].Run
	s := &Summary{
		RunID: whole.id, Dirs: dirs, Warnings: whole.warnings, Attempts: []Attempt{},
		Benchmark: run.Request.Benchmark.ID, Harness: run.Request.Harness.ID, Model: run.Request.Model.ID,
		Provider: run.Request.Environment.ID,
	}
	var passes []int
	for _, part := range whole.tasks {
		before := s.Passed
		for number := 1; number <= run.K; number++ {
			s.add(part, number)
		}
		passes = append(passes, s.Passed-before)
	}
	if s.Ungraded == 0 || s.Passed+s.Failed > 0 {
		s.MeanScore, s.PassAtK = new(s.meanScore()), passAtK(passes, run.K)
	}
	return s, nil
}

func (s *Summary) add(part part, number int) {
	a := Attempt{Task: part.task.ID, Number: number, Status: Pending}
	if part.folder != nil {
		var err error
		if a, err = part.folder.Attempt(part.task, number); err != nil {
			s.Warnings = append(s.Warnings, err.Error()+"; the attempt counts as pending")
		}
	}
	a.Detail = nil
	s.Attempts = append(s.Attempts, a)
	s.Total++
	*map[Status]*int{
		Passed: &s.Passed, Failed: &s.Failed, Errored: &s.Errors, Pending: &s.Pending, Ungraded: &s.Ungraded,
	}[a.Status]++
	s.Usage.add(a.Usage)
	for _, earlier := range a.Retries {
		s.Usage.add(earlier.Usage)
	}
}

func (u *Usage) add(more Usage) {
	u.Steps += more.Steps
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
	u.CachedTokens += more.CachedTokens
	u.CostUSD += more.CostUSD
}

func (s *Summary) meanScore() float64 {
	var sum, scaled float64
	for _, a := range s.Attempts {
		if a.Score != nil {
			sum, scaled = sum+*a.Score, scaled+*a.Score/float64(s.Total)
		}
	}
	if s.Total == 0 || math.IsInf(sum, 0) { // a reward may be any finite number
		return scaled
	}
	return sum / float64(s.Total)
}
