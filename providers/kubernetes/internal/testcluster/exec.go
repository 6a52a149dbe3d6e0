package testcluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/virtual-kubelet/virtual-kubelet/node/api"
	"k8s.io/utils/exec"
)

// streamTime is longer than any test.
const streamTime = time.Hour

func (n *Nodes) exec(ctx context.Context, _, name, _ string, argv []string, streams api.AttachIO) error {
	p := n.find(name)
	if p == nil {
		return errors.New("container not found")
	}
	conn := ctx.Value(connKey{})
	p.conns.Store(conn, nil)
	defer p.conns.Delete(conn)
	run := p.exec
	if p.pretends.Load() {
		run = pretend
	}
	code, err := run(ctx, argv, streams)
	if ctx.Err() != nil {
		return nil // nobody is listening
	} else if err == nil && code != 0 {
		err = exec.CodeExitError{Err: fmt.Errorf("exit status %d", code), Code: code}
	}
	return err
}

// exec leaves the process running if the client hangs up, as container runtimes do.
func (p *pod) exec(ctx context.Context, argv []string, streams api.AttachIO) (int, error) {
	docker, stdin := p.nodes.docker, streams.Stdin()
	created, err := docker.ContainerExecCreate(ctx, p.Name, container.ExecOptions{
		Cmd: argv, AttachStdin: stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, err
	}
	conn, err := docker.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	if stdin != nil {
		go func() {
			_, _ = io.Copy(conn.Conn, stdin)
			_ = conn.CloseWrite()
		}()
	}
	if _, err := stdcopy.StdCopy(streams.Stdout(), streams.Stderr(), conn.Reader); err != nil {
		return 0, err
	}
	for ; ; time.Sleep(5 * time.Millisecond) {
		if found, err := docker.ContainerExecInspect(ctx, created.ID); err != nil || !found.Running {
			return found.ExitCode, err
		}
	}
}

var (
	commandTag    = regexp.MustCompile(`galley_tag=(\w+)`)
	successStatus = regexp.MustCompile(`\$1 : (\d+)`)
)

// pretend says what galley's scripts say when all goes well, so that a thousand sandboxes need no container.
// A command prints one line, and ends with its input.
func pretend(_ context.Context, argv []string, streams api.AttachIO) (code int, err error) {
	script := strings.Join(argv, " ")
	if streams.Stdin() != nil {
		input := bufio.NewReader(streams.Stdin())
		first, _ := input.ReadString('\n')
		tag := commandTag.FindStringSubmatch(first)
		if tag != nil {
			fmt.Fprintln(streams.Stdout(), "started")
		}
		if _, err = io.Copy(io.Discard, input); tag != nil {
			fmt.Fprintf(streams.Stdout(), "\x1e%s 0 0\n", tag[1])
		}
	} else if strings.Contains(script, "make_dirs") {
		fmt.Fprint(streams.Stdout(), "0:0\x00/bin/sh\x00")
	}
	if found := successStatus.FindStringSubmatch(script); found != nil && err == nil {
		_, err = fmt.Sscan(found[1], &code)
	}
	return code, err
}
