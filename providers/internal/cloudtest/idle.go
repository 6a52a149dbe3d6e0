package cloudtest

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync/atomic"
)

// Idle are machines that run nothing. They answer galley's scripts as a sandbox would in which every command succeeds
// and the verifier gives 1, so that a thousand fit on a laptop.
type Idle struct {
	together int64
	held     atomic.Int64
	release  context.Context
	free     func()
}

// NewIdle returns machines on which no task's solve.sh ends until this many are running.
func NewIdle(together int64) *Idle {
	idle := &Idle{together: together}
	idle.release, idle.free = context.WithCancel(context.Background())
	return idle
}

// Has implements [Machines].
func (*Idle) Has(string) bool { return true }

// Start implements [Machines].
func (m *Idle) Start(MachineSpec) (Machine, error) { return m, nil }

// Destroy implements [Machine].
func (*Idle) Destroy() {}

// unchanged is the survey of a sandbox in which the agent changed nothing that the tests rely on.
const unchanged = "1 1 link /logs/verifier\n"

var commandTag = regexp.MustCompile(`galley_tag=(\w+) galley_merge=(yes)?`)

// Run implements [Machine].
func (m *Idle) Run(ctx context.Context, p Process) (int, error) {
	script := strings.Join(p.Argv, " ")
	if strings.Contains(script, "galley-channel-") {
		return 0, m.channel(ctx, p)
	}
	var input []byte
	if strings.Contains(script, "galley_script") || strings.Contains(script, "tar -x") {
		input, _ = io.ReadAll(p.Stdin)
	}
	switch tag := commandTag.FindSubmatch(input); {
	case tag != nil:
		if strings.Contains(string(input), "solve.sh") {
			if m.held.Add(1) == m.together {
				m.free()
			}
			select {
			case <-m.release.Done():
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
		if strings.Contains(string(input), "list_programs") {
			fmt.Fprint(p.Stdout, unchanged)
		}
		fmt.Fprintf(p.Stdout, "\x1e%s 0 0\n", tag[1])
		if strings.Contains(string(input), "test.sh") { // as galley has extended it, so that the pass raises no doubt
			fmt.Fprint(p.Stderr, "\x1ereward.txt\x1f1\x1e")
		}
		if len(tag[2]) == 0 {
			fmt.Fprintf(p.Stderr, "\x1e%s\n", tag[1])
		}
	case strings.HasSuffix(script, "echo sent"): // to a channel that was slow to answer
		fmt.Fprintln(p.Stdout, "sent")
	case strings.Contains(script, "list_programs"):
		fmt.Fprint(p.Stdout, unchanged)
	case strings.Contains(script, "make_dirs"):
		fmt.Fprint(p.Stdout, "0:0\x00/bin/sh\x00/\x00\x00s1\x00") // user, shell, folder, no word of the disk, a session
	case strings.Contains(script, "of_any_command"):
		fmt.Fprintln(p.Stdout, 0)
	case strings.Contains(script, "tar -c"):
		archive := tar.NewWriter(p.Stdout)
		_ = archive.WriteHeader(&tar.Header{Name: "logs/verifier/reward.txt", Mode: 0o644, Size: 1})
		_, _ = archive.Write([]byte("1"))
		return 0, archive.Close()
	}
	return 0, nil
}

// The frames of a channel, which package relay describes.
const (
	frameData, frameEnd, frameReady, frameOpen = 1, 2, 3, 5
	channelMark                                = 0x796c6167
)

// channel answers orders as a channel's program would, so that a driver makes the calls that it really makes.
func (m *Idle) channel(ctx context.Context, p Process) error {
	send := func(kind, stream, n int, data ...byte) {
		frame, _ := binary.Append(nil, binary.LittleEndian, []int32{int32(kind), int32(stream), int32(n)})
		_, _ = p.Stdout.Write(append(frame, data...))
	}
	send(frameReady, channelMark, 2)
	for {
		var header [3]int32
		if err := binary.Read(p.Stdin, binary.LittleEndian, &header); err != nil {
			return nil //nolint:nilerr // galley has hung up
		}
		order := make([]byte, header[2])
		if _, err := io.ReadFull(p.Stdin, order); err != nil {
			return err
		}
		send(frameOpen, 0, 0)
		var streams [2]bytes.Buffer
		// Run looks only for words, so the whole order can stand for both the arguments and the input.
		if _, err := m.Run(ctx, Process{Argv: []string{string(order)}, Stdin: bytes.NewReader(order), Stdout: &streams[0], Stderr: &streams[1]}); err != nil {
			return err
		}
		for i := range streams {
			if said := streams[i].Bytes(); len(said) > 0 {
				send(frameData, i+1, len(said), said...)
			}
		}
		send(frameEnd, 0, 0)
	}
}
