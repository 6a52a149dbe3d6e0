package testcluster

import "syscall"

// dieWithParent keeps a test that times out from leaving a control plane behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
