// Gotest is go test, with a list of what was skipped at the end. make test runs it, and it takes go test's arguments.
//
// go test names skipped tests only with -v or -json. So this asks for JSON, which cached results have too, and prints
// it as go test would have.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

func main() {
	err := run(exec.Command("go", append([]string{"test", "-json"}, os.Args[1:]...)...), os.Stdout, os.Stderr)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gotest:", err)
		os.Exit(1)
	}
}

// run runs a command that starts with go test -json.
func run(cmd *exec.Cmd, stdout, stderr io.Writer) error {
	cmd.Stderr = stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p := newPrinter(cmd.Args[3:], stdout)
	readErr := p.print(events)
	err = errors.Join(readErr, cmd.Wait())
	if p.json {
		stdout = stderr
	} else if err != nil {
		fmt.Fprintln(stdout, "FAIL")
	}
	fmt.Fprint(stdout, p.skips)
	return err
}
