//go:build unix && !linux && !race

package faults

import "syscall"

// diesWithParent can ask for nothing here, so children are ended only by their test's cleanup.
func diesWithParent() *syscall.SysProcAttr { return nil }
