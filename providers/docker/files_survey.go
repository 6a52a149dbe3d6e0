package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/shell"
)

// The engine's list of changes is too rough to go by. It leaves out volumes, mangles names that are not UTF-8, and
// misses a file that changed within its size and mtime, as when one of the image's is moved over another. So the
// container lists its own files, and their ctimes, which no program can set, tell which have changed.

// surveyScript takes the volumes as arguments. It prints the mounts, the volumes' real paths and a record for each
// file. A record ends in "//\n", which no path holds, as BusyBox's stat cannot print a NUL.
const surveyScript = `cat /proc/self/mountinfo || exit
for volume; do shift; cd -P "$volume" && set -- "$@" "$PWD" || exit; done
printf '\0'; printf '%s\0' / "$@"
find / "$@" -xdev -exec stat -c '%f %u %g %s %h %d:%i %Y %Z|%y|%z|%n//' {} +`

// A tree is a container's files by their absolute paths.
type tree map[string]*file

type file struct {
	path         string
	mode, size   int64
	links        int
	uid, gid     int
	inode        string
	mtime, ctime time.Time
	children     []*file
	// changed is true if it, or anything in it, may differ from the image's.
	changed bool
	// foreign is true for what belongs to one container alone: sockets, devices, and mounts such as /etc/hosts.
	foreign bool
	// deleted, which is set for / alone, are the image's paths that the engine says are gone.
	deleted []string
}

func (f *file) isDir() bool { return f.mode>>12 == 0o04 }

func (f *file) isSocketOrDevice() bool {
	kind := f.mode >> 12
	return kind == 0o14 || kind == 0o02 || kind == 0o06
}

// survey lists the container's files.
func (c *running) survey(ctx context.Context) (tree, error) {
	found, err := c.provider.daemon.ContainerInspect(ctx, c.id)
	if err != nil {
		return nil, c.explain(ctx, "finding the container's volumes", err)
	}
	started, err := time.Parse(time.RFC3339Nano, c.started)
	if err != nil {
		return nil, engineFault("reading the container's start", err)
	}
	var volumes []string
	for _, m := range found.Mounts {
		if _, planned := c.mounts[m.Destination]; m.Type == mount.TypeVolume && !planned {
			volumes = append(volumes, m.Destination)
		}
	}
	out, err := c.runTools(ctx, "listing the sandbox's files", "set -- "+shellescape.QuoteCommand(volumes)+"\n"+surveyScript)
	if err != nil {
		return nil, err
	}
	files, err := parseSurvey(out)
	if err != nil {
		return nil, err
	}
	// These add what ctimes can miss: a renamed folder's contents, and what was written just as the container started.
	changes, err := c.changes(ctx)
	if err != nil {
		return nil, c.explain(ctx, "listing the container's changes", err)
	}
	reported := map[string]bool{}
	for _, change := range changes {
		reported[change.Path] = true
		if change.Kind == api.ChangeDelete {
			files["/"].deleted = append(files["/"].deleted, change.Path)
		}
	}
	for name, f := range files {
		if !f.foreign && (f.changed || !f.ctime.Before(started) || reported[asReported(name)]) {
			for ; name != "/"; name = path.Dir(name) {
				files[name].changed = true
			}
		}
	}
	return files, nil
}

// changes asks the engine how the container's files differ from its image's. The containerd store gives up if a folder is
// removed as it reads it, so that is tried again.
func (c *running) changes(ctx context.Context) (changes []api.FilesystemChange, err error) {
	for range 10 {
		changes, err = c.provider.daemon.ContainerDiff(ctx, c.id)
		if err == nil || !strings.Contains(err.Error(), "no such file or directory") {
			break
		}
	}
	return changes, err
}

// asReported mangles a name that is not UTF-8 as the engine's JSON does.
func asReported(name string) string { return string([]rune(name)) }

var (
	// mountEscapes undoes the quoting in /proc/self/mountinfo.
	mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	fraction     = regexp.MustCompile(`\.(\d{9})`)
)

// parseSurvey marks all that is in a volume as changed, so that none of it need be compared with the image.
func parseSurvey(out string) (tree, error) {
	parts := strings.Split(out, "\x00")
	if len(parts) < 3 {
		return nil, fmt.Errorf("listing the sandbox's files: its shell printed %.200q", out)
	}
	mountinfo, volumes, records := parts[0], parts[2:len(parts)-1], parts[len(parts)-1]
	mounts := map[string]bool{}
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Split(line, " "); len(fields) > 4 && fields[4] != "/" {
			mounts[mountEscapes.Replace(fields[4])] = true
		}
	}
	var all []*file
	for record := range strings.SplitSeq(strings.TrimSuffix(records, "//\n"), "//\n") {
		f, ok := parseFile(record)
		if !ok {
			return nil, fmt.Errorf("listing the sandbox's files, which needs find and stat: got %.200q", record)
		}
		all = append(all, f)
	}
	// Each folder must come before its contents, whatever the order of volumes that lie in one another.
	slices.SortFunc(all, func(a, b *file) int { return strings.Compare(a.path, b.path) })
	files := tree{}
	for _, f := range all {
		isVolume := slices.Contains(volumes, f.path)
		f.foreign = f.isSocketOrDevice() || mounts[f.path] && !isVolume
		parent := files[path.Dir(f.path)]
		switch {
		case files[f.path] != nil: // a volume's own folder comes twice
		case f.path == "/":
			files[f.path] = f
		case parent != nil && !parent.foreign:
			f.changed = !f.foreign && (isVolume || parent.changed)
			files[f.path], parent.children = f, append(parent.children, f)
		}
	}
	if files["/"] == nil {
		return nil, errors.New("listing the sandbox's files: its find left out /")
	}
	return files, nil
}

func parseFile(record string) (*file, bool) {
	fields := strings.SplitN(record, "|", 4)
	if len(fields) < 4 || fields[3] != path.Join("/", fields[3]) {
		return nil, false
	}
	f := &file{path: fields[3]}
	var mtime, ctime int64
	_, err := fmt.Sscanf(fields[0], "%x %d %d %d %d %s %d %d", &f.mode, &f.uid, &f.gid, &f.size, &f.links, &f.inode, &mtime, &ctime)
	f.mtime, f.ctime = time.Unix(mtime, nanoseconds(fields[1])), time.Unix(ctime, nanoseconds(fields[2]))
	return f, err == nil
}

func nanoseconds(date string) (n int64) {
	if digits := fraction.FindStringSubmatch(date); digits != nil {
		n, _ = strconv.ParseInt(digits[1], 10, 64) // nine digits always fit
	}
	return n
}

// onlyVanished matches the complaints of tools whose files a live process removed under them.
var onlyVanished = regexp.MustCompile(`^(.*: No such file or directory\n)+$`)

// runTools runs a script as root, and returns what it printed.
func (c *running) runTools(ctx context.Context, doing, script string) (string, error) {
	var stdout, stderr listing
	code, err := c.Run(ctx, shell.Process{
		Argv: []string{"/bin/sh"}, User: providers.Root, Dir: "/", Stdout: &stdout, Stderr: &stderr,
		Stdin: strings.NewReader("export PATH=/usr/bin:/bin:$PATH LC_ALL=C\n" + script + "\n"),
	})
	if err == nil && code != 0 && (code != 1 || !onlyVanished.MatchString(stderr.String())) {
		err = fmt.Errorf("%s: exit status %d: %.500s", doing, code, strings.TrimSpace(cmp.Or(stderr.String(), stdout.String())))
	}
	return stdout.String(), err
}

// maxListing is room for about two million files. Neither the sandbox's tools nor an archive can be trusted to stop.
const maxListing = 512 << 20

// listing refuses more than maxListing.
type listing struct{ kept strings.Builder }

func (l *listing) Write(p []byte) (int, error) {
	if l.kept.Len()+len(p) > maxListing {
		return 0, errors.New("the list of files is larger than 512 MiB")
	}
	return l.kept.Write(p)
}

func (l *listing) String() string { return l.kept.String() }
