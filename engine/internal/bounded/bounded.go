// Package bounded has the writers that take a stream of any length in a fixed amount of memory.
package bounded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

// Tail keeps the last Limit bytes.
type Tail struct {
	Limit int
	kept  []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p[max(0, len(p)-t.Limit):]...)
	if len(t.kept) > 2*t.Limit {
		t.kept = t.kept[:copy(t.kept, t.Bytes())]
	}
	return len(p), nil
}

// Bytes returns what is kept, until the next Write.
func (t *Tail) Bytes() []byte { return t.kept[max(0, len(t.kept)-t.Limit):] }

func (t *Tail) String() string { return asText(t.Bytes()) }

func asText(data []byte) string { return string(bytes.ToValidUTF8(data, []byte("\uFFFD"))) }

// Split passes the first HeadLimit bytes on to Head, and the rest to its Tail.
type Split struct {
	Head      io.Writer
	HeadLimit int64
	Tail      Tail
	total     int64
}

func (s *Split) Write(p []byte) (int, error) {
	room := int(min(int64(len(p)), max(0, s.HeadLimit-s.total)))
	s.total += int64(len(p))
	_, _ = s.Tail.Write(p[room:]) // it cannot fail
	_, err := s.Head.Write(p[:room])
	return len(p), err
}

// Dropped is how many bytes lay between the head and the tail.
func (s *Split) Dropped() int64 { return max(0, s.total-s.HeadLimit-int64(s.Tail.Limit)) }

// Ends keeps the head and the tail in memory.
type Ends struct {
	head  bytes.Buffer
	split Split
}

// NewEnds returns an Ends that keeps about limit bytes.
func NewEnds(limit int) *Ends {
	e, half := &Ends{}, (limit+1)/2
	e.split = Split{Head: &e.head, HeadLimit: int64(half), Tail: Tail{Limit: half}}
	return e
}

func (e *Ends) Write(p []byte) (int, error) { return e.split.Write(p) }

// Bytes returns the exact stream, or false if some of it was dropped.
func (e *Ends) Bytes() ([]byte, bool) {
	if e.split.Dropped() > 0 {
		return nil, false
	}
	return slices.Concat(e.head.Bytes(), e.split.Tail.Bytes()), true
}

// String returns the stream as text, with a line in place of what was dropped.
func (e *Ends) String() string {
	kept, whole := e.Bytes()
	if !whole {
		// Cut between words where there are any, since half of a secret would escape redaction.
		const space, word = " \t\n", 256
		head, tail := e.head.Bytes(), e.split.Tail.Bytes()
		if i := bytes.LastIndexAny(head, space); i >= 0 && len(head)-i < word {
			head = head[:i]
		}
		if i := bytes.IndexAny(tail, space); i >= 0 && i < word {
			tail = tail[i+1:]
		}
		head, tail = withoutSplitRunes(head, tail)
		kept = fmt.Appendf(nil, "%s\n[%d bytes left out]\n%s", head, e.split.total-int64(len(head)+len(tail)), tail)
	}
	return asText(kept)
}

// withoutSplitRunes drops the parts of characters that a cut has left at the end of head and the start of tail.
func withoutSplitRunes(head, tail []byte) (_, _ []byte) {
	for range utf8.UTFMax - 1 {
		if r, size := utf8.DecodeLastRune(head); r == utf8.RuneError && size == 1 {
			head = head[:len(head)-1]
		}
		if len(tail) > 0 && !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	return head, tail
}

// ErrFull is the error of a write past a [Cap].
var ErrFull = errors.New("too large")

// Cap passes up to Left bytes on to To, and then fails, which stops whatever is writing.
type Cap struct {
	To   io.Writer
	Left int64
}

func (c *Cap) Write(p []byte) (int, error) {
	if c.Left -= int64(len(p)); c.Full() {
		return 0, ErrFull
	}
	return c.To.Write(p)
}

// Full reports whether a write has been refused.
func (c *Cap) Full() bool { return c.Left < 0 }
