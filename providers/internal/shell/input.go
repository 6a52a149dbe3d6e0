package shell

import (
	"cmp"
	"context"
	_ "embed" // for the wrapper
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/providers"
)

//go:embed wrapper.sh
var wrapper string

// bootstrap starts a shell that takes its script from the first line of its input, as [line] writes it. An argument
// would limit the script's length, and show it and any secret to ps. read takes no byte past its line, so the rest of
// the input is left for the script.
func bootstrap(program string) []string {
	const script = `galley_nl=$1; set --; IFS= read -r galley_script; eval "$galley_script"; eval "$galley_script"`
	return []string{program, "-c", script, program, "\n"}
}

// line returns the one line that runs before, then puts script in the variable that bootstrap runs.
func line(before, script string) string {
	quoted := "'" + strings.NewReplacer(`'`, `'\''`, "\n", `'"$galley_nl"'`).Replace(script) + "'"
	return before + "galley_script=" + quoted + "\n"
}

// input returns a line for the wrapper's shell, a line for the command's, then the command's own input.
func (s *Shell) input(cmd providers.Command, tag string) (io.Reader, error) {
	var profile map[string]string
	if !cmd.NoProfile && cmp.Or(cmd.User, s.User) == s.User {
		profile = s.Profile
	}
	env, launcher, err := exportable(Environ(s.Root, profile, s.Env, cmd.Env, map[string]string{Marker: tag}))
	if err != nil {
		return nil, err
	}
	start := "export " + shellescape.QuoteCommand(env)
	start += "; " + s.changeDir(cmp.Or(cmd.Dir, s.Dir), cmd.TellMissingDir) + " || exit; exec " + launcher + shellescape.QuoteCommand(bootstrap(s.Program))
	merge := ""
	if cmd.Stderr == nil {
		merge = "yes"
	}
	noInput := ""
	if cmd.Stdin == nil {
		noInput, cmd.Stdin = "exec </dev/null; ", strings.NewReader("")
	}
	lines := line("", fmt.Sprintf("%s\ngalley_tag=%s galley_merge=%s\ngalley_command() { %s; }\n%s", s.Prelude, tag, merge, start, wrapper)) +
		line(noInput, cmd.Script)
	if strings.ContainsRune(lines, 0) {
		return nil, errors.New("a command or its variables cannot hold a NUL byte")
	}
	whole := io.MultiReader(strings.NewReader(lines), cmd.Stdin)
	if size, ok := AtHand(cmd.Stdin); ok {
		return inMemory{&io.LimitedReader{R: whole, N: int64(len(lines) + size)}}, nil
	}
	return whole, nil
}

// AtHand returns the length of an input that is all in memory, and so can be read without waiting.
func AtHand(input io.Reader) (size int, ok bool) {
	if sized, ok := input.(interface{ Len() int }); ok {
		return sized.Len(), true
	}
	return 0, input == nil
}

// EndingWith reads input, but fails once ctx has ended, even in mid-read. The caller closes it.
func EndingWith(ctx context.Context, input io.Reader) io.ReadCloser {
	piped, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(w, input)
		w.CloseWithError(err)
	}()
	return piped
}

type inMemory struct{ *io.LimitedReader }

func (m inMemory) Len() int { return int(m.N) }

// changeDir returns the command that enters dir. An agent may remove the folder that its commands start in, and must
// still be able to run the one that makes it again. To make it here would undo its work.
func (s *Shell) changeDir(dir string, tell bool) string {
	if dir == "" {
		return ":"
	}
	change := "cd " + shellescape.Quote(s.Root+dir)
	if dir != s.Dir || path.Dir(dir) == dir {
		return change
	}
	var parents []string
	for parent := dir; path.Dir(parent) != parent; {
		parent = path.Dir(parent)
		parents = append(parents, "cd "+shellescape.Quote(s.Root+parent))
	}
	instead := strings.Join(parents, " 2>/dev/null || ")
	if tell {
		instead += ` && printf '[%s cannot be entered, so this command starts in %s]\n' ` + shellescape.Quote(s.Root+dir) + ` "$PWD" >&2`
	}
	return change + " 2>/dev/null || { " + instead + "; }"
}

// Environ merges layers of variables, later over earlier, into sorted NAME=value entries. It sets GALLEY_ROOT, and
// expands that where it starts a value.
func Environ(root string, layers ...map[string]string) []string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	merged["GALLEY_ROOT"] = root
	entries := make([]string, 0, len(merged))
	for name, value := range merged {
		if rest, ok := strings.CutPrefix(value, "$GALLEY_ROOT/"); ok {
			value = root + "/" + rest
		}
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}
