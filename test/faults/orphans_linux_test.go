//go:build !race

package faults

import "syscall"

// diesWithParent keeps a child from outliving a test run that is itself killed.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
