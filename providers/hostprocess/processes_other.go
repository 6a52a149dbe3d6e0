//go:build !linux

package hostprocess

import (
	"fmt"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// listProcesses asks ps, whose -E adds each process's environment to its command.
func listProcesses(marker string) ([]process, error) {
	out, err := exec.Command("/bin/ps", "-axEww", "-o", "pid=,ppid=,state=,command=").Output()
	var all []process
	for line := range strings.Lines(string(out)) {
		p, state := process{marked: strings.Contains(line, marker)}, ""
		if _, err := fmt.Sscan(line, &p.pid, &p.parent, &state); err != nil || strings.HasPrefix(state, "Z") {
			continue
		}
		if session, err := unix.Getsid(p.pid); err == nil {
			p.session = session
			all = append(all, p)
		}
	}
	return all, err
}
