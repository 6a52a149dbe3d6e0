package harbor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/galley/galley/engine/internal/formats/internal/taskfile"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// definition is a task's settings. Its other files are read when they are needed.
type definition struct {
	folder taskfile.Folder
	layout layout
	facts  plan.Task
	// checkout and hostVariable are as in [family].
	checkout     string
	hostVariable func(name string) (string, bool)
	// name is the one that the task declares.
	name string
	// body is what follows the front matter of a task.md.
	body string

	environment   environment
	bundledSkills bool
	solutionEnv   map[string]string
	hooks         []hook
	artifacts     []artifact
	rewardKey     string
	rewardRange   []float64
	// byStatus is true if test.sh passes by ending with status 0, where it leaves no reward.
	byStatus bool
	// namesReward is true if such a test names a reward's file, and interpreter is the program in its first line, if any.
	namesReward bool
	interpreter string

	// separate is true if the tests run in a sandbox of their own.
	separate bool
	// testsCopied is as in [family].
	testsCopied bool
	// ownEnvironment is [verifier.environment], if there is one, and verifierEnvironment that in which the tests run.
	ownEnvironment      *environment
	verifierEnvironment environment
	verifierDir         string
	verifierEnv         map[string]string

	// steps are those of a task that has [[steps]], and stage is set in each of them.
	steps       []*definition
	byFinalStep bool
	stage       *stage

	// composeInputs are the paths that its Compose files name.
	composeInputs, composeWarnings []string

	// unsupported names the first thing that the task uses and galley lacks.
	unsupported error
}

func (t *definition) lacks(place, feature string) {
	t.unsupported = cmp.Or(t.unsupported, fmt.Errorf("%s: galley cannot run a task with %s", place, feature))
}

func (t *definition) Supports(s task.Setting) error {
	e := t.facts.Environment
	if t.unsupported == nil && s.Provider.OnHost && (e.DockerImage != "" || e.Dockerfile != "" || t.testsInImage()) {
		return fmt.Errorf("the task needs its image, and %s", s.Provider.LacksImages(t.elsewhere(s.Plan)))
	}
	if err := cmp.Or(t.unsupported, t.checkServices(s.Plan)); err != nil || !t.separate {
		return err
	}
	var sources []string
	for _, item := range t.artifacts {
		if path.IsAbs(item.source) {
			sources = append(sources, path.Clean(item.source))
		} else if dir := s.Plan.Dir(); dir != "" { // otherwise only the sandbox can tell
			sources = append(sources, path.Join(dir, item.source))
		}
	}
	return s.CheckReplaceable("the artifact", sources...)
}

// testsInImage is true if the verifier has an image of its own, which then holds the tests.
func (t *definition) testsInImage() bool {
	return t.facts.Environment.VerifierImage != "" || t.facts.Environment.VerifierDockerfile != ""
}

func (t *definition) Step(_ context.Context, s task.Setting) (task.Step, error) {
	prompt, err := t.instruction()
	if err != nil {
		return nil, err
	}
	if !t.testsInImage() {
		if _, err := t.tests(s); err != nil {
			return nil, err
		}
	}
	for _, dir := range t.testFolders() {
		if err := t.refusePointers(dir); err != nil {
			return nil, err
		}
	}
	if t.stage != nil {
		if err := t.checkWorkdir(); err != nil {
			return nil, err
		}
	}
	if s.Plan.Dockerfile != "" || t.facts.Environment.Dockerfile == "" || t.bundledSkills { // otherwise it is not read
		if err := t.refusePointers("environment"); err != nil {
			return nil, err
		}
	}
	if _, err := t.testsEnv(s); err != nil {
		return nil, fmt.Errorf("the verifier's variables: %w", err)
	}
	brief := task.Brief{Prompts: []string{prompt}, Skills: t.skills(), MCPServers: t.environment.mcpServers, Solution: t.solution(s)}
	return &step{definition: t, Setting: s, brief: brief}, nil
}

// testsEnv returns the variables of test.sh alone. One of the task's that the plan replaces is not read from the host.
func (t *definition) testsEnv(s task.Setting) (map[string]string, error) {
	own := maps.Clone(t.verifierEnv)
	for name := range s.Plan.Verifier.Env {
		delete(own, name)
	}
	env, err := s.Expand(own)
	return merged(env, s.Plan.Verifier.Env), err
}

// step is a task under its plan.
type step struct {
	*definition
	task.Setting
	brief task.Brief
}

func (s *step) Brief() (task.Brief, error) { return s.brief, nil }

func (s *step) Needs() []string {
	if s.separate {
		return []string{cargoArchive, cargoList}
	}
	return nil
}

var (
	// canary matches the comments by which authors trace their tasks in training data.
	canary        = regexp.MustCompile(`(?i)\A(?:\s*(?:#.*canary.*|<!--.*canary.*-->[ \t]*)(?:\n|\z))+`)
	promptHeading = regexp.MustCompile(`(?m)^## prompt[ \t]*$`)
)

func (t *definition) instruction() (string, error) {
	file, text := markdownFile, t.body
	if t.layout.settings == tomlFile {
		var err error
		file = t.ownFile("instruction.md")
		if text, err = t.folder.Text(file); err != nil {
			return "", err
		}
	} else if heading := promptHeading.FindStringIndex(text); heading != nil {
		text = text[heading[1]:]
	}
	if text = strings.TrimSpace(canary.ReplaceAllString(text, "")); text == "" {
		return "", fmt.Errorf("%s holds no instruction for the agent", t.folder.Name(file))
	}
	return text, nil
}

func (t *definition) solution(s task.Setting) task.Solution {
	places := []string{"/solution"}
	if t.layout.solution != "solution" {
		places = append(places, "/"+t.layout.solution) // where the script expects its own files
	}
	dir := t.ownOrShared(t.layout.solution)
	contents, err := t.scriptFolder(s, dir, "solve.sh", places...)
	if err = cmp.Or(err, t.refusePointers(dir)); err != nil {
		return task.Solution{Err: err}
	}
	return task.Solution{Archive: sandboxio.Archive(contents...), Env: t.solutionEnv}
}

// bareLogs matches a line, other than a comment, that names the logs by their path in a container.
var bareLogs = regexp.MustCompile(`(?m)^([^#\n]*[ \t>=]["']?)?/logs/verifier`)

// scriptFolder returns a folder of the task as copies at each of places, once it has checked the script that starts it.
func (t *definition) scriptFolder(s task.Setting, dir, entry string, places ...string) ([]sandboxio.Content, error) {
	folder := t.folder.Sub(dir)
	text, err := folder.Bytes(entry)
	if err != nil {
		return nil, err
	}
	text = unixScript(text)
	if at := bareLogs.FindIndex(text); at != nil && s.Provider.OnHost {
		return nil, fmt.Errorf(`%s:%d: on %s /logs is the host's own: write "$GALLEY_LOGS_DIR", or use an image`,
			folder.Name(entry), 1+bytes.Count(text[:at[0]], []byte("\n")), s.Provider.ID)
	}
	var contents []sandboxio.Content
	for _, place := range places {
		// The entry goes in apart from the rest, since it may be a link to a file outside the folder.
		contents = append(contents, sandboxio.File(path.Join(place, entry), 0o755, text),
			mendedCopy(place, folder, entry, func(name string, isDir bool) bool {
				return name == entry || ignored(folder, name, isDir)
			}))
	}
	return contents, nil
}

// testFolders are those that make up the tests: the task's, and then the step's.
func (t *definition) testFolders() []string {
	return slices.Compact([]string{t.layout.tests, t.ownFile(t.layout.tests)})
}

// testFolder is the one whose test.sh is run.
func (t *definition) testFolder() string { return path.Dir(t.ownOrShared(t.layout.tests + "/test.sh")) }

// tests returns a copy of each of those folders at the tests' place, to be laid one over the other.
func (t *definition) tests(s task.Setting) (contents []sandboxio.Content, err error) {
	place := "/" + t.layout.tests
	for _, dir := range t.testFolders() {
		if folder := t.folder.Sub(dir); dir == t.testFolder() {
			copies, err := t.scriptFolder(s, dir, "test.sh", place)
			if err != nil {
				return nil, err
			}
			contents = append(contents, copies...)
		} else if t.folder.Has(dir) {
			contents = append(contents, mendedCopy(place, folder, "", func(name string, isDir bool) bool {
				return name == "test.sh" || ignored(folder, name, isDir)
			}))
		}
	}
	return contents, nil
}

func (t *definition) testScripts() scripts {
	return findScripts(t.folder.Sub(t.testFolder()), "test.sh")
}

// agentsFiles is a copy in dir of a folder that the agent starts with. A script there with CRLF may be what the task is about, so it is
// mended only if test.sh shows that the whole task was saved on Windows.
func (t *definition) agentsFiles(source, dir string) sandboxio.Content {
	folder := t.folder.Sub(source)
	if text, _ := t.folder.Sub(t.testFolder()).Bytes("test.sh"); bytes.Equal(text, unixScript(text)) {
		return sandboxio.Into(dir, folder.FS, nil)
	}
	return mendedCopy(dir, folder, "", func(string, bool) bool { return false })
}

// ignored applies the .harborignore files in the folders above name.
func ignored(folder taskfile.Folder, name string, isDir bool) bool {
	var patterns []gitignore.Pattern
	parts := strings.Split(name, "/")
	for depth := range parts {
		text, _ := folder.Text(path.Join(path.Join(parts[:depth]...), ".harborignore"))
		for line := range strings.SplitSeq(text, "\n") {
			if strings.TrimSpace(line) != "" && line[0] != '#' {
				patterns = append(patterns, gitignore.ParsePattern(line, parts[:depth]))
			}
		}
	}
	return gitignore.NewMatcher(patterns).Match(parts, isDir)
}

func (t *definition) Digest() (string, error) {
	parts := []string{t.layout.settings, "instruction.md", "environment", t.layout.tests, t.layout.solution, preArtifacts}
	for _, step := range t.steps {
		parts = append(parts, step.stage.dir)
	}
	for _, input := range slices.Sorted(slices.Values(t.composeInputs)) {
		if !slices.ContainsFunc(parts, func(part string) bool { return part == "." || providers.Within("/"+input, "/"+part) }) {
			parts = append(parts, input)
		}
	}
	return t.folder.Digest(parts...)
}

func merged(env, over map[string]string) map[string]string {
	all := make(map[string]string, len(env)+len(over))
	maps.Copy(all, env)
	maps.Copy(all, over)
	return all
}
