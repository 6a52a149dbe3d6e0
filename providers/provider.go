// Package providers says what galley asks of a sandbox service. [Provider] and [Sandbox] are what a driver
// implements, each in a folder of its own, and package providertest holds the suite that all of them pass.
// What each provider can do is plain data, in [Info], so that planning needs no driver and no credentials.
package providers

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/galley/galley/engine/plan"
)

// Driver opens the provider with this ID.
type Driver struct {
	ID string
	// Info makes it a provider of its own, under an ID that no built-in has, and says what it can do. Info.ID may be empty.
	Info *Info
	// Fields are those of [FieldBuild] and the kinds of mount that its sandboxes honour. A plan with another is refused.
	// A driver that has an Info lists them there.
	Fields []string
	// Open connects, given the user's provider parameters. It fails if the service cannot be used, naming what is
	// missing: an engine, credentials.
	Open func(ctx context.Context, params plan.Params) (Provider, error)
}

// Provider makes sandboxes. It is safe for concurrent use. Its errors are of type [plan.Fault] where it knows the cause.
type Provider interface {
	// Check refuses a spec that this engine or account cannot run, and warns of what it will not enforce, beyond what
	// [Info.Check] knows. It is called for every task before any starts, so it must be cheap.
	Check(ctx context.Context, spec Spec) (warnings []string, err error)
	// Start returns a running sandbox. If it fails or ctx ends, it leaves nothing behind, even if a reply was lost.
	Start(ctx context.Context, spec Spec) (Sandbox, error)
	// List returns every sandbox that has the label [LabelRun], whoever started it.
	List(ctx context.Context) ([]Listed, error)
	// Remove deletes a listed sandbox. One that is gone already is no error.
	Remove(ctx context.Context, id string) error
	// Close frees connections, and leaves sandboxes alone.
	Close() error
}

// Prefetcher is a provider that can fetch an image ahead of need.
type Prefetcher interface {
	// Prefetch returns when the spec's image is at hand, or cannot be had: Start will say why.
	Prefetch(ctx context.Context, spec Spec)
}

// Admitter is a provider that has too few of something, such as GPUs, for every attempt to run at once.
type Admitter interface {
	// Admit waits until there is room for an attempt, which runs these sandboxes one after another, and keeps the room
	// until leave is called. It returns early if ctx ends, or if there will never be room: Start will say why.
	Admit(ctx context.Context, specs ...Spec) (leave func())
}

// ImageFinder is a provider that keeps images, and can say what a name stands for without starting a sandbox.
type ImageFinder interface {
	// FindImage returns the image that a sandbox would now get by that name. It fetches nothing, and returns false if
	// the image is not at hand.
	FindImage(ctx context.Context, name string) (Image, bool)
}

// ImageReporter is a sandbox that knows exactly what it was started from.
type ImageReporter interface {
	// Images returns the sandbox's own image and then, if that was built from a Dockerfile, its base images.
	// Those that its services name come last.
	Images() []Image
}

// Image says which image a name stood for.
type Image struct {
	// Name is as the plan or the Dockerfile writes it. It is empty for an image that was built from the plan's Dockerfile.
	Name string `json:"name"`
	// ID is the provider's own id for it. Two engines may give one image different ids.
	ID string `json:"id"`
	// Digests are what registries know it by, such as "sha256:…". They are the same on every engine.
	Digests []string `json:"digests,omitempty"`
}

// The labels that every sandbox carries. Their values are at most 63 of the characters A-Za-z0-9._-.
const (
	LabelRun   = "galley.run"
	LabelOwner = "galley.owner"
)

// Listed is a sandbox that exists.
type Listed struct {
	ID     string
	Labels map[string]string
}

// Spec is the sandbox to start.
type Spec struct {
	// Plan gives the source, platform, user, resources, network, env and provider parameters, and what [Driver.Fields]
	// lists. Commands start in Plan.Dir(), which is created if it is missing. Plan.Env may hold secrets.
	Plan plan.Plan
	// LaterNetworks are those to which the sandbox will be switched. It starts with Plan.Network, which for the agent's
	// sandbox is the setup network.
	LaterNetworks []plan.Network
	// UsersResources is true, in preflight, if the user asked for resources themselves.
	UsersResources bool
	// TaskDir is the host folder that Plan.Dockerfile is relative to.
	TaskDir string
	// Dirs are created, writable by every user.
	Dirs   []string
	Labels map[string]string
	// Lifetime is longer than all of the plan's timeouts. A remote sandbox expires by itself after it.
	Lifetime time.Duration
	// Progress, if not nil, is told of slow steps, such as "pulling IMAGE".
	Progress func(string)
	// NetworkLog, if not nil, is told each time that an allowlist refuses a host, by a provider that can see that. Any
	// goroutine may call it.
	NetworkLog func(string)
	// FailedServiceLog, if not nil, opens where a service's output goes if Start fails, and so gives no [Group] to ask.
	FailedServiceLog func(service string) io.WriteCloser
	// Built, if not nil, is told what a Dockerfile came to, as [ImageReporter] would tell it, if that was built before the
	// driver got the spec. Drivers leave it alone.
	Built func([]Image)
}

// Note tells Progress, if there is one.
func (s Spec) Note(text string) {
	if s.Progress != nil {
		s.Progress(text)
	}
}

// Root is the user for housekeeping commands. A provider that has no users runs them as it runs all others.
const Root = "0"

// Sandbox is a place to run commands. It is safe for concurrent use. Once it has stopped or vanished, its methods
// return a [plan.Fault] that says why.
//
// Paths are absolute, as the plan writes them. A provider with no file system of its own keeps them under a folder,
// which commands find in $GALLEY_ROOT; elsewhere that variable is empty. A variable whose value starts with
// $GALLEY_ROOT/ has that prefix expanded.
type Sandbox interface {
	ID() string
	// Path returns the name by which a command reaches an absolute path.
	Path(path string) string
	// Exec runs a command once, and returns when its shell exits. A non-zero status is no error. Processes that it left
	// in the background live on. If ctx ends first, the command and all that it started are killed, then ctx's error is
	// returned. Nothing is written to the command's writers after Exec returns.
	Exec(ctx context.Context, cmd Command) (Exit, error)
	// Processes counts the live processes that commands have started, with any of galley's that carry their output.
	// What the image's entry point starts is not among them.
	Processes(ctx context.Context) (int, error)
	// Kill ends all of those, however they detached themselves.
	Kill(ctx context.Context) error
	// Upload unpacks a tar archive at /, as root, keeping modes and creating missing folders. It fails rather than
	// change what is in one of the plan's mounts.
	Upload(ctx context.Context, archive io.Reader) error
	// Download writes a tar archive of the file or folder at path, whose entries start with path's last element.
	// The error wraps [io/fs.ErrNotExist] if there is none. The archive is as untrusted as the sandbox.
	Download(ctx context.Context, path string, archive io.Writer) error
	// Close deletes the sandbox and all that runs in it. Closing it twice is no error.
	Close(ctx context.Context) error
}

// NetworkSwitcher is a sandbox whose network can change while it runs, as set-up, the agent and the tests may each have their own.
type NetworkSwitcher interface {
	SetNetwork(ctx context.Context, network plan.Network) error
}

// Listener is a sandbox whose programs can connect to galley, whatever its network. An agent that runs in it reaches
// its model in this way.
type Listener interface {
	// Listen opens a TCP port on the sandbox's 127.0.0.1, which the listener's Addr names. ctx bounds the opening alone.
	// The port opens again if a command kills what serves it. Accept fails only once the listener is closed, or with a
	// [plan.Fault] once the port is lost for good. Close leaves no process and no file in the sandbox, and may end the
	// connections. Until then, what serves the port may be among [Sandbox.Processes].
	Listen(ctx context.Context) (net.Listener, error)
}

// FileKeeper is a sandbox whose files can be carried to a new sandbox of the same image. Its processes cannot.
type FileKeeper interface {
	// SaveFiles writes a tar archive that says how the sandbox's files differ from its image's.
	SaveFiles(ctx context.Context, archive io.Writer) error
	// RestoreFiles makes the sandbox's files those of the one that saved the archive.
	RestoreFiles(ctx context.Context, archive io.Reader) error
}

// Witness is a sandbox that can tell when the machine under it got in the way, which its commands' results do not show.
type Witness interface {
	// Stalled returns how much of the time since then the provider has not answered.
	Stalled(since time.Time) time.Duration
	// Disturbed returns a transient [plan.Fault] if the sandbox was restarted, or others filled the disk that it shares.
	// If it filled the disk itself, the fault is of the kind [plan.FaultSandboxBroken].
	Disturbed(ctx context.Context) error
}

// Command is a shell script to run: in bash, or in sh if the image has no bash.
type Command struct {
	// Script may be of any length. Neither it nor Env appears in an argument list.
	Script string
	// Dir and User default to the plan's. If the plan's folder has been removed, its nearest parent stands in for it.
	Dir, User string
	// TellMissingDir has a line on Stderr say so, when a parent stands in.
	TellMissingDir bool
	// Env is laid over the plan's.
	Env map[string]string
	// NoProfile leaves out the variables that the image's .bashrc exports, which commands of the plan's user
	// otherwise have. They are read once, at the start.
	NoProfile bool
	// Chore marks a short script for sh that runs as [Root] in /, needs no variables or input, holds no secret, leaves
	// nothing running, and may be run again if it is cut short. A provider may then have a cheaper way to run it, with
	// all of its output going to Stdout.
	Chore bool
	// Stdin is empty if nil. It cannot answer the command: a provider may read all of it before the command starts.
	Stdin io.Reader
	// Stdout and Stderr get the exact bytes, as they come. If Stderr is nil, both go to Stdout as one ordered stream.
	// A writer's error ends the command.
	Stdout, Stderr io.Writer
}

// Exit is how a command ended.
type Exit struct {
	// Code is 128 plus the signal's number if the command was killed.
	Code int
	// OOM is true if a process of the sandbox was killed at the memory limit since the last command ended.
	OOM bool
}
