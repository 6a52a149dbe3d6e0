package harbor

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"path"
	"regexp"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/internal/bounded"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// emptyFunction defines empty, which leaves an empty folder at a path, whatever was there. It starts no program that it need not.
const emptyFunction = `
empty() {
	if [ -L "$1" ] || [ ! -d "$1" ]; then rm -f "$1"; mkdir -p "$1" || return; fi
	set -- "${1:?}"/* "$1"/.[!.]* "$1"/..?*
	for entry; do
		if [ -e "$entry" ] || [ -L "$entry" ]; then rm -rf "$@"; return; fi
	done
}
`

// housekeeping defines the functions that keep an agent's files from passing for the verifier's. What they find, they
// print. The decoy catches a loop that raises a low reward, and the pause with no file one that fills in a missing one.
const housekeeping = emptyFunction + `
found() { [ -e "$logs/reward.txt" ] || [ -e "$logs/reward.json" ]; }
pause() { sleep 0.6 2>/dev/null || sleep 1; }
forget() { rm -rf "$logs/reward.txt" "$logs/reward.json"; }
watch() {
	echo 0 >"$logs/reward.txt" && chmod 666 "$logs/reward.txt"
	pause
	[ "$(cat "$logs/reward.txt")" = 0 ] || echo tampered
	rm -f "$logs/reward.txt"
	pause
	if found; then echo tampered; fi
}
`

// imageTests names what is held of the image's own tests' folder.
const imageTests = "image-tests.tar"

// saveImageTests keeps what is in the tests' folder before the agent's turn, to put it back once that is emptied.
func (t *turn) saveImageTests(ctx context.Context, sb providers.Sandbox) error {
	if t.Provider.OnHost {
		return nil
	}
	dir := "/" + t.layout.tests
	source, err := resolveFolder(ctx, sb, dir)
	if source == "" || err != nil {
		return err
	}
	moved := func(name string) string {
		_, inside, _ := strings.Cut(name, "/")
		return path.Join(t.layout.tests, inside)
	}
	all := sandboxio.Limit{Bytes: math.MaxInt64, Entries: math.MaxInt} // no agent has run yet
	err = t.store.Hold(imageTests, sandboxio.Archive(func(tw *tar.Writer) error {
		return sandboxio.Entries(ctx, sb, source, all, nil, func(name string, header *tar.Header, r io.Reader) error {
			if header.Name, header.Format = moved(name), tar.FormatPAX; header.Typeflag == tar.TypeLink {
				header.Linkname = moved(header.Linkname)
			}
			return sandboxio.CopyEntry(tw, header, r)
		})
	}))
	if err != nil {
		return fmt.Errorf("saving the image's %s: %w", dir, err)
	}
	return nil
}

// clear empties the verifier's logs, and the tests' folder if the agent could reach it. It surveys what the agent changed.
func (g *grading) clear(ctx context.Context) error {
	script := ""
	if g.verifierDir != "" { // the provider makes only the plan's workdir, which is the agent's
		dir := shellescape.Quote(g.sb.Path(g.verifierDir))
		script += "[ -d " + dir + " ] || mkdir -p -m 777 " + dir + " || exit\n"
	}
	if g.Unguarded {
		_, err := g.keepHouse(ctx, script+`mkdir -p "$logs"`)
		return err
	}
	if !g.separate {
		running, err := g.sb.Processes(ctx)
		if err != nil {
			return err
		}
		g.watched, g.leftRunning = running > 0, running > g.harnessProcesses
		// A folder that cannot be removed is a mount point. Any other is made again, with an owner and a mode of our own.
		script += fmt.Sprintf("if [ -e %s ] || [ -L %[1]s ]; then empty %[1]s || exit; rmdir %[1]s 2>/dev/null; fi\nmkdir -p -m 755 %[1]s || exit\n",
			shellescape.Quote(g.sb.Path(g.code.dir)))
	}
	script = "if found; then echo planted; fi\n" + script + `empty "$logs" && chmod 777 "$logs" || exit` + "\n"
	out, err := g.keepHouse(ctx, script+g.surveyCommand()+":")
	g.survey = g.readSurvey(out, time.Since(g.began))
	if g.planted = strings.HasPrefix(out, "planted\n"); g.planted {
		g.flags = append(g.flags, results.Flag{
			Kind: "reward_planted", Message: "a reward file was there before the tests ran, and was removed",
		})
	}
	return err
}

// watchBefore gives what was left running the time to show itself, now that the tests are there.
func (g *grading) watchBefore(ctx context.Context) error {
	if !g.watched {
		return nil
	}
	if err := g.watch(ctx, "if found; then echo tampered; else watch; fi", "before"); err != nil {
		return err
	}
	changed, err := g.changedTest(ctx, false)
	if changed != "" {
		g.proof = cmp.Or(g.proof, rewroteTests+changed)
	}
	return err
}

// rewardsLater matches a background job of the tests' own that may write the reward once they have ended.
var rewardsLater = regexp.MustCompile(`(?im)reward.*[^&>]&\s*$`)

// readRewards watches those that the tests did not tell once more, even after a failed download: a file that keeps changing can cause one.
func (g *grading) readRewards(ctx context.Context) error {
	ofLogs := g.download(ctx, "/logs")
	err := ofLogs
	if causedByFiles(ctx, err) { // whatever else the agent left there, its work is graded
		err = g.downloadRewards(ctx, g.saveReward)
	}
	if g.watched && g.proof == "" {
		if len(g.told.rewards()) == 0 && !g.code.shellHas(rewardsLater) {
			err = cmp.Or(g.watch(ctx, "forget; watch", "after"), err)
		}
		var ofTests error
		g.rewritten, ofTests = g.changedTest(ctx, true)
		err = cmp.Or(ofTests, err)
	}
	if err == nil && ofLogs != nil {
		g.flags = append(g.flags, incomplete("saving /logs: "+ofLogs.Error()))
	}
	return err
}

func (g *grading) watch(ctx context.Context, script, when string) error {
	out, err := g.keepHouse(ctx, script)
	if strings.Contains(out, "tampered") {
		g.proof = "a process that the agent left running wrote the reward " + when + " the tests"
	}
	return err
}

func (g *grading) keepHouse(ctx context.Context, script string) (string, error) {
	ctx, cancel := sandboxio.Within(ctx, g.Plan.Timeouts.Setup)
	defer cancel()
	out := &bounded.Tail{Limit: 1 << 20}
	chore := sandboxio.Chore("logs=" + shellescape.Quote(g.sb.Path("/logs/verifier")) + housekeeping + script)
	chore.Stdout = out
	if _, err := sandboxio.Run(ctx, g.sb, chore); err != nil {
		return out.String(), fmt.Errorf("clearing the verifier's folders: %w: %s", err, sandboxio.Excerpt(out.String()))
	}
	return out.String(), nil
}
