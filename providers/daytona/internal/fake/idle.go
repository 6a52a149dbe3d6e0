package fake

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/galley/galley/providers/internal/cloudtest"
)

// idleJob is a process on a machine that has no shell to run the driver's script.
type idleJob struct {
	done           chan struct{}
	stdout, stderr bytes.Buffer
}

var (
	startLine = regexp.MustCompile(`(?s)\ngalley_start (\w+) (\S+) (.*)`)
	pollLine  = regexp.MustCompile(`\ngalley_poll (\w+) [\d ]+'(.*)'`)
)

// pollIdle answers as that script would.
func (s *Server) pollIdle(ctx context.Context, machine *cloudtest.Idle, command string) string {
	_, command, _ = strings.Cut(command, "\n{\n")
	command = "\n" + command
	if start := startLine.FindStringSubmatch(command); start != nil {
		job := &idleJob{done: make(chan struct{})}
		s.jobs.Store(start[1], job)
		input, _ := base64.StdEncoding.DecodeString(start[2])
		go func() {
			defer close(job.done)
			_, _ = machine.Run(context.WithoutCancel(ctx), cloudtest.Process{
				Argv: start[3:], Stdin: bytes.NewReader(input), Stdout: &job.stdout, Stderr: &job.stderr,
			})
		}()
	}
	poll := pollLine.FindStringSubmatch(command)
	if poll == nil {
		return ""
	}
	stored, _ := s.jobs.Load(poll[1])
	job := stored.(*idleJob)
	wait, _ := time.ParseDuration(strings.ReplaceAll(poll[2], " ", "s") + "s")
	const report = "galley-job;%s;\ngrowing\n%s;\ngrowing\n%s;\n"
	select {
	case <-job.done:
		encode := base64.StdEncoding.EncodeToString
		return fmt.Sprintf(report, "0", encode(job.stdout.Bytes()), encode(job.stderr.Bytes()))
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return fmt.Sprintf(report, "running", "", "")
}
