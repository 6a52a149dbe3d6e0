package judge

import (
	"context"
	"errors"
	"io"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
)

// Timed runs grade within the plan's verifier timeout, with the attempt's verifier.log to write to.
func Timed(ctx context.Context, s benchmark.Setting, grade func(context.Context, io.Writer) (benchmark.Verdict, error),
) (benchmark.Verdict, error) {
	limited, cancel := sandboxio.Within(ctx, s.Plan.Timeouts.Verifier)
	defer cancel()
	log := s.Files.Log("verifier.log")
	verdict, err := grade(limited, log)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = plan.Faultf(plan.FaultVerifierTimeout, "grading did not end within %v s", s.Plan.Timeouts.Verifier)
	}
	return verdict, errors.Join(err, log.Close())
}
