package controlplane

import "syscall"

// dieWithParent covers a test that times out, which runs no clean-up.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
