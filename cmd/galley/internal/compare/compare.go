// Package compare puts runs side by side: a table of them all, the paired difference of two, and whatever else they
// differed in. It reads run folders alone. docs/comparing.md describes the method.
package compare

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/engine/results"
)

// Comparison is its own JSON.
type Comparison struct {
	Runs []*Run `json:"runs"`
	// Paired is set for two runs that have a judged attempt in common.
	Paired *Paired `json:"paired,omitempty"`
	// Improved and Regressed are the tasks at which the second of two runs did better, and worse.
	Improved  []string `json:"improved,omitzero"`
	Regressed []string `json:"regressed,omitzero"`
	// Unjudged are the attempts that the pairing of two runs left out for an error, or for want of a judge.
	Unjudged    []Unjudged   `json:"unjudged,omitempty"`
	Differences []Difference `json:"differences"`
	Warnings    []string     `json:"warnings,omitempty"`
}

// Run is a row of the table. Its figures are those of its summary.
type Run struct {
	// Name is the id, or the folder if another run has that id too.
	Name      string   `json:"name"`
	RunID     string   `json:"run_id"`
	Benchmark string   `json:"benchmark"`
	Harness   string   `json:"harness"`
	Model     string   `json:"model,omitempty"`
	Provider  string   `json:"provider"`
	Dirs      []string `json:"dirs"`
	Tasks     int      `json:"tasks"`
	K         int      `json:"k"`
	results.Counts
	// MeanScore is nil while any attempt is pending.
	MeanScore     *float64          `json:"mean_score,omitempty"`
	MeanScoreCI95 *[2]float64       `json:"mean_score_ci95,omitempty"`
	PassAtK       []results.PassAtK `json:"pass_at_k,omitempty"`
	// CommonScore is over the attempts that were judged in every run of these tasks, which are at CommonTasks of them.
	CommonScore *float64      `json:"common_score,omitempty"`
	CommonTasks int           `json:"common_tasks,omitempty"`
	Usage       results.Usage `json:"usage,omitzero"`
	JudgeUsage  results.Usage `json:"judge_usage,omitzero"`
	// Seconds is the sum of its attempts' times.
	Seconds float64 `json:"seconds"`

	summary *results.Summary
	folders []*results.Folder
	// These are by task.
	attempts             map[string][]results.Attempt
	digests, predictions map[string]string
	// commonAttempts counts those behind CommonScore.
	commonAttempts int
}

// Summaries reads run folders and experiments' files, and merges the shards of each run. A path may also be the folders
// of one run, joined with +. A folder that is named twice, as by itself and by its experiment, counts once.
func Summaries(q results.Query, paths ...string) ([]*results.Summary, error) {
	var given [][]*results.Folder
	seen := map[string]bool{}
	for _, path := range paths {
		dirs, joined := []string{path}, false
		if _, err := os.Stat(path); err != nil && strings.Contains(path, "+") {
			dirs, joined = strings.Split(path, "+"), true
		} else if strings.HasSuffix(path, results.ExperimentSuffix) {
			e, err := results.ReadExperiment(path)
			if err != nil {
				return nil, err
			}
			dirs = e.Dirs()
		}
		var folders []*results.Folder
		for _, dir := range dirs {
			f, err := results.Read(dir)
			if err != nil {
				return nil, err
			}
			resolved, _ := filepath.Abs(dir) // it has just been read
			resolved, _ = filepath.EvalSymlinks(resolved)
			if joined || !seen[resolved] {
				folders, seen[resolved] = append(folders, f), true
			}
		}
		if joined {
			given = append(given, folders)
		} else {
			given = slices.AppendSeq(given, slices.Chunk(folders, 1))
		}
	}
	runs, err := results.GroupShards(given)
	if err != nil {
		return nil, fmt.Errorf("%w\njoin the folders of each run with +, as in: a-1+a-2 b-1+b-2", err)
	}
	var all []*results.Summary
	for _, run := range runs {
		s, err := q.Summarize(run.Dirs...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", strings.Join(run.Dirs, ", "), err)
		}
		if run.Apart != "" {
			s.Warnings = append(s.Warnings, run.Apart)
		}
		all = append(all, s)
	}
	return all, nil
}

// Of compares runs, each with the first that had its tasks. It reads their folders too.
func Of(summaries []*results.Summary) (*Comparison, error) {
	runs, err := runsOf(summaries)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Runs: runs, Differences: []Difference{}}
	for _, run := range runs {
		for _, warning := range run.summary.Warnings {
			c.warn("%s: %s", run.Name, warning)
		}
	}
	sets := rivals(c.Runs)
	for _, runs := range sets {
		for _, run := range runs[1:] {
			c.findDifferences(runs[0], run)
		}
	}
	if len(c.Runs) == 2 {
		c.Improved, c.Regressed = []string{}, []string{}
		if len(sets) == 1 {
			c.pair(c.Runs[0], c.Runs[1])
		} else {
			c.warn("the runs have no task in common, so their scores say nothing of which is better")
			c.findDifferences(c.Runs[0], c.Runs[1])
		}
	}
	return c, nil
}

func (c *Comparison) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
	}
}

func runsOf(summaries []*results.Summary) (runs []*Run, err error) {
	for _, s := range summaries {
		run, err := runOf(s)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(summaries, func(other *results.Summary) bool { return other != s && other.RunID == s.RunID }) {
			run.Name = strings.Join(s.Dirs, "+")
		}
		runs = append(runs, run)
	}
	for _, set := range rivals(runs) {
		scoreInCommon(set)
	}
	return runs, nil
}

func runOf(s *results.Summary) (*Run, error) {
	run := &Run{
		Name: s.RunID, RunID: s.RunID, Benchmark: s.Benchmark, Harness: s.Harness, Model: s.Model, Provider: s.Provider, Dirs: s.Dirs,
		Tasks: len(s.Tasks), K: s.K, Counts: results.CountsOf(s.Attempts), MeanScoreCI95: s.MeanScoreCI95, PassAtK: s.PassAtK,
		Usage: s.Usage, JudgeUsage: s.JudgeUsage, summary: s,
		attempts: map[string][]results.Attempt{}, digests: map[string]string{}, predictions: map[string]string{},
	}
	if s.Pending == 0 {
		run.MeanScore = s.MeanScore
	}
	for i, task := range s.Tasks {
		run.attempts[task.Task] = s.AttemptsAt(i)
	}
	var took time.Duration
	for _, a := range s.Attempts {
		took += a.Duration()
	}
	run.Seconds = took.Round(time.Millisecond).Seconds()
	for _, dir := range s.Dirs {
		f, err := results.Read(dir)
		if err != nil {
			return nil, err
		}
		run.folders = append(run.folders, f)
		for _, task := range f.Run.Tasks {
			run.digests[task.ID], run.predictions[task.ID] = task.Digest, f.Run.Inputs.Predictions[task.ID]
		}
	}
	hasPatches := slices.ContainsFunc(run.folders, func(f *results.Folder) bool { return f.Run.Inputs.Predictions != nil })
	if s.Model == "" && (hasPatches || s.Harness == "predictions") { // its patches may all be empty
		run.Model = predictors(s.Attempts)
	}
	return run, nil
}

// predictors names the models that made the predictions which the attempts handed in.
func predictors(attempts []results.Attempt) string {
	var names []string
	for _, a := range attempts {
		if a.Status == results.Pending {
			continue
		}
		own := results.Folder{Dir: a.Dir}
		if file, err := own.Open(results.PredictorFile); err == nil { // a task with no prediction has none
			name, _ := io.ReadAll(io.LimitReader(file, 200))
			if _ = file.Close(); len(name) > 0 {
				names = append(names, string(name))
			}
		}
	}
	slices.Sort(names)
	return report.FirstFew(slices.Compact(names))
}

// rivals sorts runs into sets that worked on the same tasks, or on some of them.
func rivals(runs []*Run) (sets [][]*Run) {
	for _, run := range runs {
		at := slices.IndexFunc(sets, func(set []*Run) bool { return len(set[0].sharedWith(run)) > 0 })
		if at < 0 {
			at, sets = len(sets), append(sets, nil)
		}
		sets[at] = append(sets[at], run)
	}
	return sets
}

// sharedWith returns the tasks that both runs have. Two benchmarks may both call a task "1", so between two of them an
// id counts only if the content of some task shows them to be related.
func (r *Run) sharedWith(other *Run) (ids []string) {
	related := r.Benchmark == other.Benchmark
	for _, task := range r.summary.Tasks {
		if id := task.Task; other.attempts[id] != nil {
			ids = append(ids, id)
			related = related || r.digests[id] != "" && r.digests[id] == other.digests[id]
		}
	}
	if !related {
		return nil
	}
	return ids
}
