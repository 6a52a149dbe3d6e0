package hostprocess

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func listProcesses(marker string) ([]process, error) {
	entries, err := os.ReadDir("/proc")
	var all []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if session, err := unix.Getsid(pid); err == nil && session == 0 { // the kernel's, which are often most
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have exited
		p, state, group := process{pid: pid}, "", 0
		_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &group, &p.session)
		if err != nil || state == "Z" || p.session <= 0 { // the last is one that is exiting
			continue
		}
		environ, _ := os.ReadFile("/proc/" + entry.Name() + "/environ") // it may be another user's
		p.marked = bytes.Contains(environ, []byte(marker))
		all = append(all, p)
	}
	return all, err
}
