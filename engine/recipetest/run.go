// Package recipetest is what a recipe's author uses: it writes a new package, checks one, and runs its tests.
//
// A package has two kinds of test. A golden case is a YAML document with a request, a task and the plan or the error
// that they must give; it is planned as a run is, so it goes through the built-ins and preflight too. A Starlark test is a
// test_ function in a *_test.star file. docs/recipe-testing.md describes both.
package recipetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/internal/catalog"
	"github.com/galley/galley/engine/internal/packages"
	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/starlib"
)

// Options are the flags of galley recipe test.
type Options struct {
	// Run keeps only the tests whose names it matches.
	Run *regexp.Regexp
	// Update rewrites the expectations that do not hold, in place of failing.
	Update bool
	// Cover fills Report.Coverage.
	Cover bool
	// CoverMin is the percentage of a package's lines that must be reached. It implies Cover.
	CoverMin float64
	Limits   engine.RecipeLimits
	// CacheDir and RecipeLocks are as in [engine.Options].
	CacheDir    string
	RecipeLocks map[string]string
	// Drivers bring the providers, beside the built-ins, that cases may name. None is opened.
	Drivers []providers.Driver

	// RecipeDirs are packages that load first, in this order. They are not tested, unless they are named for that too.
	RecipeDirs []string
	// Config, if not nil, gives what lies under each case's request, as a config file lies under flags. Of its result
	// the parameters, the defaults, what is allowed and the timeout multipliers are used.
	Config func(benchmark, harness, provider string) engine.Options
}

// Report is how one package's tests went.
type Report struct {
	Dir      string     `json:"dir"`
	Results  []Result   `json:"results"`
	Coverage []Coverage `json:"coverage,omitempty"`
	// Warnings name the files that hold tests which do not run.
	Warnings []string `json:"warnings,omitempty"`
}

// Coverage says how much of one file has run.
type Coverage struct {
	File string `json:"file"`
	// Lines counts those on which a statement starts, and Missed lists the ones with a statement that never ran.
	Lines  int   `json:"lines"`
	Missed []int `json:"missed,omitempty"`
	// Reached lists the rest.
	Reached []int `json:"-"`
}

// Result is one test. A package or a file that does not load is one too, and so are finding no test and
// too little coverage.
type Result struct {
	// Name is the file's path inside the package and, after a slash, the case or function.
	Name string `json:"name"`
	// Source is the file and line.
	Source string `json:"source,omitempty"`
	// Failure is empty if the test passed.
	Failure string `json:"failure,omitempty"`
	Updated bool   `json:"updated,omitempty"`
	// Output is what it printed.
	Output  []string      `json:"output,omitempty"`
	Elapsed time.Duration `json:"-"`
}

// Failed counts the results that are failures.
func (r Report) Failed() int {
	return len(slices.DeleteFunc(slices.Clone(r.Results), func(result Result) bool { return result.Failure == "" }))
}

// Covered sums up Coverage.
func (r Report) Covered() (reached, lines int) {
	for _, file := range r.Coverage {
		reached, lines = reached+file.Lines-len(file.Missed), lines+file.Lines
	}
	return reached, lines
}

// Run runs the tests of the package in dir. All that is wrong with the package is in the report: the error is ctx's.
func Run(ctx context.Context, dir string, opts Options) (Report, error) {
	reports, err := RunTogether(ctx, []string{dir}, opts)
	return reports[0], err
}

// RunTogether is [Run] with every package loaded, in order, for the golden cases of each. It returns a report for each
// folder. Beside a package, a folder may hold nothing but cases.
func RunTogether(ctx context.Context, dirs []string, opts Options) ([]Report, error) {
	s := &session{Options: opts, snapshots: map[string]string{}}
	defer s.close()
	loaded := slices.Concat(opts.RecipeDirs, slices.DeleteFunc(slices.Clone(dirs), isOnlyCases))
	if len(loaded) == 0 {
		loaded = dirs // loading says what they lack
	}
	chain, err := s.load(ctx, loaded)
	if err == nil {
		s.declared, err = catalog.Of(chain)
	}

	reports, found := make([]Report, len(dirs)), 0
	for i, dir := range dirs {
		reports[i] = Report{Dir: filepath.Clean(dir), Results: []Result{}}
		r := &runner{session: s, report: &reports[i], chain: chain}
		if len(loaded) == 1 && !isOnlyCases(dir) {
			r.alone = chain
		}
		if r.setUp("load", func() error { return err }) {
			r.runAll(ctx)
		}
		// A package may leave its tests to the others, but a folder of cases has no other purpose.
		isIdle := len(r.report.Results) == 0 && isOnlyCases(dir) && opts.Run == nil
		if found += len(r.report.Results); isIdle || found == 0 && i == len(dirs)-1 {
			r.setUp("load", r.noTests)
		}
	}
	for i := range reports { // only now, as one package's cases reach another's lines
		for _, file := range recipe.CoverageOf(reports[i].Dir, s.registries) {
			reports[i].Coverage = append(reports[i].Coverage, Coverage(file))
		}
		if reached, lines := reports[i].Covered(); float64(100*reached) < opts.CoverMin*float64(lines) {
			failure := fmt.Sprintf("the tests reach %d of %d lines, which is below the minimum of %v%%", reached, lines, opts.CoverMin)
			reports[i].Results = append(reports[i].Results, Result{Name: "coverage", Failure: failure})
		}
	}
	if err == nil && opts.CoverMin > 0 && !slices.ContainsFunc(reports, func(r Report) bool { return r.Coverage != nil }) {
		const failure = "no package is being tested, so no line counts: name the packages too, and give --together"
		reports[0].Results = append(reports[0].Results, Result{Name: "coverage", Failure: failure})
	}
	return reports, context.Cause(ctx)
}

func isOnlyCases(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, starlib.InitFile))
	return errors.Is(err, fs.ErrNotExist)
}

// T is the part of *testing.T that [Test] needs.
type T interface {
	Context() context.Context
	Errorf(format string, args ...any)
	Helper()
}

// Test runs a package's tests as part of a Go test. A warning fails it too, since a test that passes shows nothing.
func Test(t T, dir string, opts Options) Report {
	t.Helper()
	report, err := Run(t.Context(), dir, opts)
	if err != nil {
		t.Errorf("%s: %v", dir, err)
	}
	for _, warning := range report.Warnings {
		t.Errorf("%s", warning)
	}
	for _, result := range report.Results {
		if result.Failure != "" {
			t.Errorf("%s\n%s", result.Name, strings.Join(append(result.Output, result.Failure), "\n"))
		}
	}
	return report
}

// A session is what the folders that are tested together share.
type session struct {
	Options
	registries []*recipe.Registry
	// declared is what the packages have together.
	declared *catalog.Catalog
	// snapshots has the place of the case that each snapshot file belongs to.
	snapshots map[string]string
	// output is what has been printed since the last result.
	output []string
}

func (s *session) load(ctx context.Context, dirs []string) (*recipe.Registry, error) {
	registry, err := recipe.Load(ctx, recipe.Options{
		Dirs: dirs, Sources: packages.Options{CacheDir: s.CacheDir, Locks: s.RecipeLocks},
		Limits: recipe.Limits(s.Limits), Cover: s.Cover || s.CoverMin > 0, OwnBuiltins: true,
		Print: func(line string) { s.output = append(s.output, line) },
	})
	if err == nil {
		s.registries = append(s.registries, registry)
	}
	return registry, err
}

func (s *session) close() {
	for _, registry := range s.registries {
		registry.Close()
	}
}

// A runner tests one folder.
type runner struct {
	*session
	report *Report
	// chain has every package, for golden cases. alone has only this one, for Starlark tests, and is nil until they need it.
	chain, alone *recipe.Registry
}

func (r *runner) runAll(ctx context.Context) {
	var files contents
	r.setUp("load", func() (err error) {
		files, err = findContents(r.report.Dir, r.chain.DataOf(r.report.Dir)...)
		return err
	})
	r.report.Warnings = files.warnings
	data := r.chain.FilesOf(r.report.Dir)
	for _, file := range files.tests {
		switch {
		case ctx.Err() != nil:
		case strings.HasSuffix(file, starlib.TestSuffix):
			r.runFunctions(ctx, file)
		case !slices.Contains(data, file):
			r.runCases(ctx, file)
		}
	}
}

// setUp runs a step that shows in the report only if it fails.
func (r *runner) setUp(name string, step func() error) bool {
	err := step()
	if err != nil {
		r.add(Result{Name: name}, err)
	}
	return err == nil
}

// test runs a test, if it is selected.
func (r *runner) test(ctx context.Context, result Result, run func(*Result) error) {
	if ctx.Err() == nil && (r.Run == nil || r.Run.MatchString(result.Name)) {
		start := time.Now()
		err := run(&result)
		result.Elapsed = time.Since(start)
		r.add(result, err)
	}
}

func (r *runner) add(result Result, err error) {
	if err != nil {
		result.Failure = err.Error()
	}
	result.Output, r.output = r.output, nil
	r.report.Results = append(r.report.Results, result)
}

func (r *runner) noTests() error {
	if r.Run != nil {
		return fmt.Errorf("no test's name matches %q", r.Run)
	}
	return errors.New("no tests found: put golden cases in tests/*.yaml, or test_ functions in *_test.star")
}

func (r *runner) runFunctions(ctx context.Context, file string) {
	var tests []starlib.Test
	r.setUp(file, func() (err error) {
		if r.alone == nil {
			if r.alone, err = r.load(ctx, []string{r.report.Dir}); err != nil {
				return err
			}
		}
		if tests, err = r.alone.Tests(ctx, file); err == nil && len(tests) == 0 {
			err = fmt.Errorf("%s: no tests found: a test is a function whose name starts with test_", r.path(file))
		}
		return cmp.Or(err, r.idleAssertions(ctx, file))
	})
	for _, test := range tests {
		result := Result{Name: file + "/" + test.Name, Source: fmt.Sprintf("%s:%d", r.path(file), test.Line)}
		r.test(ctx, result, func(*Result) error { return r.alone.Test(ctx, file, test.Name) })
	}
}

// idleAssertions returns the places at which a file of tests seems to check something, and does not.
func (r *runner) idleAssertions(ctx context.Context, file string) error {
	folder := OpenFolder(ctx, r.report.Dir, CheckOptions{CacheDir: r.CacheDir, Offline: true})
	name := folder.NameOf(file)
	text, _ := folder.Read(name) // loading has said why not
	var errs []error
	for _, fault := range folder.IdleAssertions(name, text) {
		errs = append(errs, fmt.Errorf("%s:%d:%d: %s", r.path(file), fault.Start.Line, fault.Start.Col, fault.Message))
	}
	return errors.Join(errs...)
}

func (r *runner) path(file string) string { return filepath.Join(r.report.Dir, file) }
