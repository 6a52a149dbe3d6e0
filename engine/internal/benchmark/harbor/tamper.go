package harbor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
)

// housekeeping defines the functions that keep an agent's files from passing for the verifier's. What they find, they
// print. The decoy catches a loop that raises a low reward, and the pause with no file one that fills in a missing one.
const housekeeping = `
empty() {
	if [ -L "$1" ] || [ ! -d "$1" ]; then rm -f "$1"; fi
	mkdir -p "$1" && rm -rf "${1:?}"/* "$1"/.[!.]* "$1"/..?*
}
found() { [ -e "$logs/reward.txt" ] || [ -e "$logs/reward.json" ]; }
pause() { sleep 0.6 2>/dev/null || sleep 1; }
watch() {
	rm -rf "$logs/reward.txt" "$logs/reward.json"
	echo 0 >"$logs/reward.txt" && chmod 666 "$logs/reward.txt"
	pause
	[ "$(cat "$logs/reward.txt")" = 0 ] || echo tampered
	rm -f "$logs/reward.txt"
	pause
	if found; then echo tampered; fi
}
`

// clear empties the tests' folder and the verifier's logs, and watches the rewards if anything could write to them.
func (g *grading) clear(ctx context.Context) error {
	if !g.separate {
		running, err := g.sb.Processes(ctx)
		if err != nil {
			return err
		}
		if g.watched = running > 0; g.watched {
			g.flags = append(g.flags, benchmark.Flag{
				Kind:    "background_processes",
				Message: "the agent left processes running, which could have changed the tests or the reward",
			})
		}
	}
	script := "if found; then echo planted; fi\n"
	if !g.testsInImage() {
		script += "empty " + shellescape.Quote(g.sb.Path("/"+g.layout.tests)) + " || exit\n"
	}
	script += `empty "$logs" && chmod 777 "$logs" || exit` + "\n"
	if g.verifierDir != "" { // the provider makes only the plan's workdir, which is the agent's
		dir := shellescape.Quote(g.sb.Path(g.verifierDir))
		script += "[ -d " + dir + " ] || mkdir -p -m 777 " + dir + " || exit\n"
	}
	if g.watched {
		script += "watch\n"
	}
	return g.keepHouse(ctx, script, "before")
}

// readRewards watches them once more, even after a failed download: a file that keeps changing can cause one.
func (g *grading) readRewards(ctx context.Context) error {
	err := g.download(ctx, "/logs")
	if g.watched {
		err = cmp.Or(g.keepHouse(ctx, "watch", "after"), err)
	}
	return err
}

func (g *grading) keepHouse(ctx context.Context, script, when string) error {
	ctx, cancel := sandboxio.Within(ctx, g.Plan.Timeouts.Setup)
	defer cancel()
	out, err := sandboxio.Run(ctx, g.sb, sandboxio.Chore("logs="+shellescape.Quote(g.sb.Path("/logs/verifier"))+housekeeping+script))
	if strings.Contains(out, "planted") {
		g.planted = true
		g.flags = append(g.flags, benchmark.Flag{
			Kind: "reward_planted", Message: "a reward file was there before the tests ran, and was removed",
		})
	}
	if strings.Contains(out, "tampered") {
		return plan.Faultf(plan.FaultTampered, "a process that the agent left running wrote the reward %s the tests", when)
	} else if err != nil {
		return fmt.Errorf("clearing the verifier's folders: %w", err)
	}
	return nil
}
