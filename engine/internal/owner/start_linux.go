package owner

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

// startTime returns when a process started, or "" if that cannot be read, and whether it is more than a zombie.
func startTime(pid int) (started string, running bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return "", false
	}
	return fields[19], fields[0] != "Z"
}
