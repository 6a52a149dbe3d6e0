package recipe

import (
	"cmp"
	"errors"
	"time"

	"github.com/galley/galley/starlib"
)

// Limits bound outside packages: see engine.RecipeLimits. A zero field takes its default.
type Limits struct {
	Steps    uint64
	MemoryMB int64
	Timeout  time.Duration
}

var defaultLimits = Limits{Steps: 1_000_000, MemoryMB: 512, Timeout: 5 * time.Second}

// The Go runtime takes address space 64 MiB at a time, so that it cannot work within less than two such pieces.
const (
	minMemoryMB = 128
	maxMemoryMB = 1 << 20
)

func (l Limits) orDefault() (Limits, error) {
	l = Limits{
		Steps:    cmp.Or(l.Steps, defaultLimits.Steps),
		MemoryMB: cmp.Or(l.MemoryMB, defaultLimits.MemoryMB),
		Timeout:  cmp.Or(l.Timeout, defaultLimits.Timeout),
	}
	switch {
	case l.MemoryMB < minMemoryMB || l.MemoryMB > maxMemoryMB:
		return l, errors.New("runtime.recipe_limits.memory_mb: want a number of MiB from 128 to 1048576")
	case l.Timeout < 0:
		return l, errors.New("runtime.recipe_limits.timeout_s: want a number of seconds above 0")
	}
	return l, nil
}

// ErrLimit is wrapped by the error of a recipe that hit a limit. It would likely do so for every task, so stop.
var ErrLimit = errors.New("a recipe hit a limit")

// failure is a recipe's error in a form that passes between processes.
type failure struct {
	Text  string
	Limit bool
}

func (f *failure) Error() string        { return f.Text }
func (f *failure) Is(target error) bool { return f.Limit && target == ErrLimit }

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{Text: err.Error(), Limit: errors.Is(err, starlib.ErrOutOfSteps)}
}
