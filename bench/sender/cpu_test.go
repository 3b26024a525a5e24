//go:build unix

package sender

import (
	"syscall"
	"time"
)

// cpuTime returns the user and system time that this process has taken.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail with these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
