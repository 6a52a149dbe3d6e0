// Package redact keeps known secrets out of all that a run stores and prints.
package redact

import (
	"bytes"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/galley/galley/engine/plan"
)

// minLength spares placeholder keys such as "EMPTY" or "ollama", which are ordinary words in a log or a patch.
const minLength = 8

// Secrets is a set of values to hide. The zero value is empty, and it is safe for concurrent use.
type Secrets struct {
	mu sync.RWMutex
	// values are longest first, so that one that holds another is hidden whole.
	values [][]byte
}

// Add hides value from now on, also as JSON escapes it.
func (s *Secrets) Add(value string) {
	if len(value) < minLength || strings.Contains(plan.Redacted, value) {
		return
	}
	plain, _ := encode(value) // a string always encodes
	forHTML, _ := json.Marshal(value)

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, form := range [][]byte{[]byte(value), forHTML[1 : len(forHTML)-1], plain[1 : len(plain)-1]} {
		if !slices.ContainsFunc(s.values, func(v []byte) bool { return bytes.Equal(v, form) }) {
			s.values = append(s.values, form)
		}
	}
	slices.SortStableFunc(s.values, func(a, b []byte) int { return len(b) - len(a) })
}

// AddFromURL hides the password of an address, and the values in its query that are named as secrets.
func (s *Secrets) AddFromURL(address string) {
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	if password, ok := u.User.Password(); ok {
		_, typed, _ := strings.Cut(u.User.String(), ":")
		s.Add(password)
		s.Add(typed)
	}
	for name, values := range u.Query() {
		if _, named := (plan.Params{name: "x"}).Redact(); len(named) > 0 || name == "key" {
			s.Add(values[0])
			s.Add(url.QueryEscape(values[0]))
		}
	}
}

// Bytes returns data with each secret replaced. It does not change data.
func (s *Secrets) Bytes(data []byte) []byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, value := range s.values {
		if bytes.Contains(data, value) {
			data = bytes.ReplaceAll(data, value, []byte(plan.Redacted))
		}
	}
	return data
}

// In reports whether data holds a secret.
func (s *Secrets) In(data []byte) bool { return !bytes.Equal(s.Bytes(data), data) }

// String returns text with each secret replaced.
func (s *Secrets) String(text string) string { return string(s.Bytes([]byte(text))) }

func (s *Secrets) longest() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.values) == 0 {
		return 0
	}
	return len(s.values[0])
}

// Writer replaces secrets on the way to w, even those that two writes split. Close writes the rest, and leaves w open.
func (s *Secrets) Writer(w io.Writer) io.WriteCloser { return &writer{secrets: s, to: w} }

type writer struct {
	secrets *Secrets
	to      io.Writer
	// held may be the start of a secret.
	held []byte
}

func (w *writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	data := w.secrets.Bytes(w.held)
	safe := max(0, len(data)-max(0, w.secrets.longest()-1))
	_, err := w.to.Write(data[:safe])
	w.held = append(w.held[:0], data[safe:]...)
	return len(p), err
}

func (w *writer) Close() error {
	_, err := w.to.Write(w.held)
	w.held = nil
	return err
}
