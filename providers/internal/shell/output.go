package shell

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/galley/galley/providers"
)

// output passes a command's streams on, each as far as the wrapper's trailer.
type output struct {
	stdout, stderr *stream
	// complete is closed when every trailer has come.
	complete chan struct{}

	mu      sync.Mutex // drivers may write the two streams at once, and both may go to one writer
	waiting int
	fail    func(error)
}

// writeError is the error of one of the command's own writers.
type writeError struct{ error }

func newOutput(cmd providers.Command, tag string, fail func(error)) *output {
	if cmd.Stdout == nil {
		cmd.Stdout = io.Discard
	}
	o := &output{complete: make(chan struct{}), waiting: 2, fail: fail}
	if cmd.Stderr == nil {
		o.waiting, cmd.Stderr = 1, cmd.Stdout // only the complaints of a wrapper that cannot start come this way
	}
	mark := []byte("\x1e" + tag)
	o.stdout = &stream{output: o, to: cmd.Stdout, mark: mark}
	o.stderr = &stream{output: o, to: cmd.Stderr, mark: mark}
	return o
}

// finish passes on what was held back, and returns what the trailer said, if it came.
func (o *output) finish() (code int, oomKills int64, ok bool) {
	for _, s := range []*stream{o.stdout, o.stderr} {
		if !s.marked {
			s.pass(s.held)
		}
	}
	if !o.stdout.ended {
		return 0, 0, false
	}
	_, err := fmt.Sscan(string(o.stdout.held), &code, &oomKills)
	return code, oomKills, err == nil
}

type stream struct {
	*output
	to   io.Writer
	mark []byte
	// held is what may be the start of the mark or, once that is seen, the rest of the trailer.
	held          []byte
	marked, ended bool
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return len(p), nil
	}
	data := p
	if len(s.held) > 0 {
		data = append(s.held, p...)
	}
	if !s.marked {
		var before []byte
		if before, data, s.marked = bytes.Cut(data, s.mark); !s.marked {
			before, data = s.splitPartialMark(before)
		}
		s.pass(before)
	}
	if s.marked {
		const longestTrailer = 64
		data, _, s.ended = bytes.Cut(data[:min(len(data), longestTrailer)], []byte("\n"))
	}
	s.held = bytes.Clone(data)
	if s.ended {
		if s.waiting--; s.waiting == 0 {
			close(s.complete)
		}
	}
	return len(p), nil
}

func (s *stream) splitPartialMark(data []byte) (text, partial []byte) {
	window := max(0, len(data)-len(s.mark))
	if i := bytes.LastIndexByte(data[window:], s.mark[0]); i >= 0 && bytes.HasPrefix(s.mark, data[window+i:]) {
		return data[:window+i], data[window+i:]
	}
	return data, nil
}

func (s *stream) pass(data []byte) {
	if len(data) == 0 {
		return
	}
	if _, err := s.to.Write(data); err != nil {
		s.to = io.Discard
		s.fail(writeError{err})
	}
}
