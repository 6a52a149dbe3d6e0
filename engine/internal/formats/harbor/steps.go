package harbor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/galley/galley/engine/internal/formats/harbor/internal/compose"
	"github.com/galley/galley/engine/internal/formats/internal/taskfile"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/results"
)

// A task with [[steps]] has a definition for each: the task's own, with the step's settings laid over it.

const (
	stepsFolder = "steps"
	// maxSteps keeps planning quick, as each step has a plan.
	maxSteps = 256
)

// stage is what only the definition of a step has.
type stage struct {
	// dir is the step's folder inside the task's.
	dir string
	// previous is nil for the first step.
	previous *definition
	isLast   bool
	health   *healthcheck
	// minRewards are those below which no later step is taken.
	minRewards map[string]float64
	// ownImage is true if the step itself names its verifier's image.
	ownImage bool
}

// readSteps is given the task's own tables, which it has read, and the task as it was before that.
func (t *definition) readSteps(top *taskfile.Table, base definition, agent, verifier *taskfile.Table) {
	t.byFinalStep = top.OneOf("multi_step_reward_strategy", "mean", "final") == "final"
	tables := top.Tables("steps", "")
	if len(tables) > maxSteps {
		top.Failf("steps", "holds more than the limit of %d steps", maxSteps)
		return
	}
	var previous *definition
	taken := map[string]string{}
	for i, table := range tables {
		name := table.Required("name")
		key := cases.Fold().String(norm.NFC.String(name))
		if err := checkStepName(name); err != nil && name != "" {
			table.Failf("name", "%.80q %w", name, err)
		} else if other, isTaken := taken[key]; isTaken {
			table.Failf("name", "%.80q is too like the earlier step's %.80q: names must differ in more than case", name, other)
		}
		taken[key] = name

		step := base
		step.stage = &stage{
			dir: path.Join(stepsFolder, name), previous: previous, isLast: i == len(tables)-1,
			health: readHealthcheck(table), minRewards: readMinRewards(table),
		}
		step.artifacts = slices.Concat(step.artifacts, readArtifacts(table))
		own, tasksEnvironment := table.Table("verifier"), step.ownEnvironment
		step.readVerifier(own)
		if e := step.ownEnvironment; e != tasksEnvironment {
			step.stage.ownImage = e.draft.Plan().Image != ""
		}
		step.readPhases([]*taskfile.Table{agent, table.Table("agent")}, []*taskfile.Table{verifier, own})
		switch env := &step.facts.Environment; {
		case !step.separate || step.stage.ownImage:
		case step.buildsOwnVerifier():
			env.VerifierImage = ""
		case tasksEnvironment != nil:
			env.VerifierImage = tasksEnvironment.draft.Plan().Image
		}
		if own.Get("timeout_sec") == nil { // the one setting that Harbor does not take from the task
			step.facts.Timeouts.Verifier = 0
		}
		t.steps, previous = append(t.steps, &step), &step
	}
}

var (
	reservedCharacter = regexp.MustCompile(`[<>:"/\\|?*\x00-\x1f\x7f]`)
	deviceName        = regexp.MustCompile(`(?i)^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\.|$)`)
)

// checkStepName refuses what cannot name a folder on every system.
func checkStepName(name string) error {
	switch {
	case len(name) > 255:
		return errors.New("is longer than 255 bytes")
	case reservedCharacter.MatchString(name):
		return errors.New(`cannot name a folder: leave out control characters and < > : " / \ | ? *`)
	case strings.TrimSpace(name) == "" || strings.HasSuffix(name, ".") || strings.HasSuffix(name, " "):
		return errors.New("cannot name a folder, as it ends in a dot or a space")
	case deviceName.MatchString(name):
		return errors.New("cannot name a folder on Windows, where it is a device")
	}
	return nil
}

func readMinRewards(step *taskfile.Table) map[string]float64 {
	given, isTable := step.Get("min_reward").(map[string]any)
	if !isTable && step.Get("min_reward") != nil {
		given = map[string]any{"reward": step.Get("min_reward")}
	}
	least := map[string]float64{}
	for key, value := range given {
		switch value := value.(type) {
		case int64:
			least[key] = float64(value)
		case float64:
			least[key] = value
		default:
			step.Failf("min_reward", "want a number, or a table of numbers such as { accuracy = 0.5 }")
			return nil
		}
	}
	return least
}

// buildsOwnVerifier reports whether a step's tests say how their sandbox is made.
func (t *definition) buildsOwnVerifier() bool {
	tests := t.folder.Sub(t.ownFile(t.layout.tests))
	return !t.testsCopied && (tests.Has("Dockerfile") || tests.Has(compose.Name))
}

// verifierFolder is that of the build files of a separate verifier: a step's own if it has any, or names its image.
func (t *definition) verifierFolder() string {
	if t.stage != nil && (t.stage.ownImage || t.buildsOwnVerifier()) {
		return t.ownFile(t.layout.tests)
	}
	return t.layout.tests
}

// stepWarnings are those of a step's files.
func (t *definition) stepWarnings() []string {
	if tests := t.ownFile(t.layout.tests); t.testsInImage() && t.verifierFolder() != tests && t.folder.Has(tests) {
		return append(slices.Clip(t.composeWarnings), t.folder.Name(tests)+
			": these tests are not used, as the task's verifier has an image that holds its own: give the step a tests/Dockerfile")
	}
	return t.composeWarnings
}

// ownFile returns the path of a file or a folder that each step has for itself.
func (t *definition) ownFile(name string) string {
	if t.stage == nil {
		return name
	}
	return path.Join(t.stage.dir, name)
}

// ownOrShared returns the path of the step's own file or folder, unless only the task has one.
func (t *definition) ownOrShared(name string) string {
	if own := t.ownFile(name); t.folder.Has(own) || !t.folder.Has(name) {
		return own
	}
	return name
}

// rewardsOf returns rewards as Harbor has them, where reward.txt gives the key "reward".
func rewardsOf(score float64, metrics map[string]float64) map[string]float64 {
	if metrics == nil {
		return map[string]float64{"reward": score}
	}
	return metrics
}

// stop says how a verdict misses the step's min_reward, or returns "".
func (s *stage) stop(verdict task.Verdict) string {
	if s == nil || s.isLast {
		return ""
	}
	rewards := rewardsOf(verdict.Score, verdict.Metrics)
	for _, key := range slices.Sorted(maps.Keys(s.minRewards)) {
		if reward, given := rewards[key]; !given {
			return fmt.Sprintf("the tests reported no %.80q, which min_reward needs", key)
		} else if reward < s.minRewards[key] {
			return fmt.Sprintf("%.80s %v is below min_reward %v", key, reward, s.minRewards[key])
		}
	}
	return ""
}

// combine gives the task's verdict from the steps that were taken.
func (t *definition) combine(steps []results.Step) task.Verdict {
	if t.byFinalStep {
		steps = steps[len(steps)-1:]
	}
	var verdict task.Verdict
	var scores []float64
	rewards := map[string][]float64{}
	for _, step := range steps {
		scores = append(scores, *step.Score)
		for key, reward := range rewardsOf(*step.Score, step.Metrics) {
			rewards[key] = append(rewards[key], reward)
		}
		if step.Reason != "" && verdict.Reason == "" {
			verdict.Reason = fmt.Sprintf("step %s: %s", step.Name, step.Reason)
		}
	}
	verdict.Score = meanOf(scores, len(steps))
	if !slices.ContainsFunc(steps, func(step results.Step) bool { return step.Metrics != nil }) {
		return verdict
	}
	verdict.Metrics = map[string]float64{}
	for key, values := range rewards {
		verdict.Metrics[key] = meanOf(values, len(steps))
	}
	verdict.Detail = map[string]any{"rewards": verdict.Metrics}
	for _, key := range []string{t.rewardKey, "reward"} {
		if reward, given := verdict.Metrics[key]; given && key != "" {
			verdict.Score = reward
			verdict.Reason = cmp.Or(verdict.Reason, fmt.Sprintf("%.80s %v, as not every step reported that key", key, reward))
			break
		}
	}
	return verdict
}

// meanOf is that of n rewards, of which those that are not given are 0.
func meanOf(rewards []float64, n int) float64 {
	all := make([]float64, n)
	copy(all, rewards)
	return results.Mean(all)
}
