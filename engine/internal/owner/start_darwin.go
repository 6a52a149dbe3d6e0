package owner

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// startTime returns when a process started, or "" if that cannot be read, and whether it is more than a zombie.
func startTime(pid int) (started string, running bool) {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", false
	}
	return strconv.FormatInt(info.Proc.P_starttime.Nano(), 10), info.Proc.P_stat != zombie
}
