// Package shell runs the commands that a model asks for, within a time limit and with bounded output.
package shell

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// Exit is how a command ended.
type Exit struct {
	providers.Exit
	// TimedOut is true if it was killed at its own time limit.
	TimedOut bool
}

// Run runs cmd for at most timeout, if that is not 0. The error is ctx's, or the sandbox's.
func Run(ctx context.Context, sb providers.Sandbox, cmd providers.Command, timeout plan.Seconds) (Exit, error) {
	if strings.ContainsRune(cmd.Script, 0) { // the model's mistake, and so no fault of the sandbox's
		_, err := fmt.Fprintln(cmd.Stdout, "a command cannot hold a NUL byte")
		return Exit{Exit: providers.Exit{Code: 2}}, err
	}
	limited, cancel := sandboxio.Within(ctx, timeout)
	defer cancel()
	exit, err := sb.Exec(limited, cmd)
	switch {
	case ctx.Err() != nil:
		return Exit{}, ctx.Err()
	case err != nil && limited.Err() != nil:
		return Exit{TimedOut: true}, nil
	}
	return Exit{Exit: exit}, err
}

// Output is a writer that keeps the head and the tail of a stream.
type Output struct {
	head  []byte
	tail  sandboxio.Tail
	total int64
}

// NewOutput returns an Output that keeps about limit bytes.
func NewOutput(limit int) *Output { return &Output{tail: sandboxio.Tail{Limit: (limit + 1) / 2}} }

func (o *Output) Write(p []byte) (int, error) {
	o.total += int64(len(p))
	n := min(len(p), o.tail.Limit-len(o.head))
	o.head = append(o.head, p[:n]...)
	_, err := o.tail.Write(p[n:])
	return len(p), err
}

// Bytes returns the exact stream, or false if some of it was dropped.
func (o *Output) Bytes() ([]byte, bool) {
	if o.total > 2*int64(o.tail.Limit) {
		return nil, false
	}
	return slices.Concat(o.head, o.tail.Bytes()), true
}

// String returns the stream as text, with a line in place of what was dropped.
func (o *Output) String() string {
	kept, whole := o.Bytes()
	if !whole {
		// Cut between words where there are any, since half of a secret would escape redaction.
		const space, word = " \t\n", 256
		head, tail := o.head, o.tail.Bytes()
		if i := bytes.LastIndexAny(head, space); i >= 0 && len(head)-i < word {
			head = head[:i]
		}
		if i := bytes.IndexAny(tail, space); i >= 0 && i < word {
			tail = tail[i+1:]
		}
		kept = fmt.Appendf(nil, "%s\n[%d bytes left out]\n%s", head, o.total-int64(len(head)+len(tail)), tail)
	}
	return string(bytes.ToValidUTF8(kept, []byte("\uFFFD")))
}
