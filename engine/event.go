package engine

import (
	"sync"

	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/results"
)

// EventKind says what an [Event] tells of.
type EventKind string

// The kinds of event. More may be added.
const (
	EventNote     EventKind = "note"     // a slow step, such as a download, or a line that a recipe printed
	EventWarning  EventKind = "warning"  // something that the user should know
	EventStarted  EventKind = "started"  // the run folder is ready
	EventPhase    EventKind = "phase"    // an attempt has entered a phase
	EventRetry    EventKind = "retry"    // an attempt will be tried again
	EventFinished EventKind = "finished" // an attempt's result is stored
)

// Event is something that happened. It holds no secret, but its text may come from a task or an agent.
type Event struct {
	Kind EventKind
	// Task and Attempt are set if the event concerns one attempt.
	Task    string
	Attempt int
	Message string
	// Phase is set for EventPhase.
	Phase results.Phase
	// Result is set for EventFinished.
	Result *results.Attempt
	// Summary is set for EventStarted: the run as it stands, with ToRun of its attempts about to run.
	Summary *results.Summary
	ToRun   int
}

// reporter sends events.
type reporter struct {
	mu      sync.Mutex
	to      func(Event)
	secrets *redact.Secrets
}

func (r *reporter) send(e Event) {
	if r.to == nil {
		return
	}
	e.Message = r.secrets.String(e.Message)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.to(e)
}

func (r *reporter) note(message string) { r.send(Event{Kind: EventNote, Message: message}) }
func (r *reporter) warn(message string) { r.send(Event{Kind: EventWarning, Message: message}) }
