// Package fakequeue stands for Anthropic's work queue in tests. Each of its sessions asks for one bash command, and
// terminates when it has the result.
package fakequeue

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"time"
)

// The environment that the queue serves.
const (
	Environment = "env_test"
	Key         = "plainword-4821"
)

// Work is an item to queue.
type Work struct {
	Session, Command string
	// Type is "session" if empty.
	Type string
	// NoToken leaves the item's secret out, so that the environment key must serve.
	NoToken bool
	// LoseLease answers the first heartbeat as if another worker had the item.
	LoseLease bool
}

// Seen is what has happened to an item.
type Seen struct {
	ID, Token string
	// Result is the output that was posted, with Answered.
	Result                                     string
	Acked, Streaming, Answered, Stopped, Force bool
	// Bearers holds the credential of each kind of call, by the last element of its path.
	Bearers map[string]string
}

// Item is queued work.
type Item struct {
	queue    *Queue
	work     Work
	seen     Seen
	answered chan struct{}
}

// Queue is an [http.Handler].
type Queue struct {
	mu    sync.Mutex
	items []*Item
}

// Add queues work.
func (q *Queue) Add(work Work) *Item {
	q.mu.Lock()
	defer q.mu.Unlock()
	id := fmt.Sprint("work_", len(q.items)+1)
	item := &Item{q, work, Seen{ID: id, Token: "token-of-" + id, Bearers: map[string]string{}}, make(chan struct{})}
	q.items = append(q.items, item)
	return item
}

// Secret is the item's secret, as a poll gives it.
func (i *Item) Secret() string {
	if i.work.NoToken {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"sessions_token":%q}`, i.seen.Token))
}

// Seen returns what has happened so far.
func (i *Item) Seen() Seen {
	i.queue.mu.Lock()
	defer i.queue.mu.Unlock()
	seen := i.seen
	seen.Bearers = maps.Clone(seen.Bearers)
	return seen
}

// Until waits for a condition.
func (i *Item) Until(t testing.TB, done func(Seen) bool) Seen {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(i.Seen()); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %+v", i.Seen())
		}
	}
	return i.Seen()
}

// Stopped is a condition for [Item.Until].
func Stopped(s Seen) bool { return s.Stopped }

// Streaming is one too: the session's command has been sent.
func Streaming(s Seen) bool { return s.Streaming }

type object = map[string]any

func (i *Item) object() object {
	kind := i.work.Type
	if kind == "" {
		kind = "session"
	}
	return object{
		"type": "work", "id": i.seen.ID, "environment_id": Environment, "state": "queued", "secret": i.Secret(),
		"data": object{"type": kind, "id": i.work.Session},
	}
}

func refusal(message string, details object) object {
	return object{"type": "error", "error": object{"type": "invalid_request_error", "message": message, "details": details}}
}

func (q *Queue) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var body struct {
		Force  bool
		Events []struct{ Content []struct{ Text string } }
	}
	_ = json.NewDecoder(req.Body).Decode(&body) // most requests have none
	bearer, call := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), path.Base(req.URL.Path)

	q.mu.Lock()
	item := q.find(req.URL.Path)
	if item != nil {
		item.seen.Bearers[call] = bearer
	}
	status, reply := http.StatusOK, any(nil)
	switch {
	case req.Header.Get("X-Api-Key") != "" || bearer != Key && (item == nil || call == "poll" || bearer != item.seen.Token):
		status, reply = http.StatusUnauthorized, refusal("invalid key "+bearer, nil)
	case item == nil && call == "poll":
	case item == nil:
		status, reply = http.StatusNotFound, refusal("no such path", nil)
	case call == "poll":
		reply = item.object()
	case call == "ack":
		item.seen.Acked, reply = true, item.object()
	case call == "stop" && item.seen.Stopped:
		status, reply = http.StatusConflict, refusal("stopped already", nil)
	case call == "stop":
		item.seen.Stopped, item.seen.Force, reply = true, body.Force, item.object()
	case call == "heartbeat" && item.work.LoseLease:
		status = http.StatusPreconditionFailed
		reply = refusal("taken", object{"error_code": "heartbeat_precondition_failed", "current_state": object{}})
	case call == "heartbeat":
		reply = object{"last_heartbeat": time.Now(), "lease_extended": true, "state": "active", "ttl_seconds": 300}
	case call == "stream":
		item.seen.Streaming = true
		q.mu.Unlock()
		item.stream(w, req)
		return
	case call == "events" && req.Method == http.MethodGet:
		reply = object{"data": []any{}, "next_page": nil}
	case call == "events":
		if reply = (object{"data": []any{}}); !item.seen.Answered {
			item.seen.Answered, item.seen.Result = true, body.Events[0].Content[0].Text
			close(item.answered)
		}
	default:
		reply = object{"type": "session", "id": call, "status": "running", "agent": object{"skills": []any{}}, "resources": []any{}}
	}
	q.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}

// find returns the item that a path is about, or the next to hand out.
func (q *Queue) find(urlPath string) *Item {
	const work = "/v1/environments/" + Environment + "/work/"
	for _, item := range q.items {
		if urlPath == work+"poll" && !item.seen.Acked || strings.HasPrefix(urlPath, work+item.seen.ID+"/") ||
			strings.HasPrefix(urlPath+"/", "/v1/sessions/"+item.work.Session+"/") && !item.seen.Stopped {
			return item
		}
	}
	return nil
}

func (i *Item) stream(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event object) {
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
		w.(http.Flusher).Flush()
	}
	send(object{
		"type": "agent.tool_use", "id": "event_1", "evaluated_permission": "allow", "name": "bash",
		"input": object{"command": i.work.Command},
	})
	select {
	case <-i.answered:
		send(object{"type": "session.status_terminated", "id": "event_2"})
	case <-req.Context().Done():
	}
}
