//go:build !unix || race

package faults

import "testing"

func TestFaults(t *testing.T) {
	t.Skip("the fault suite needs Unix signals, and the race detector cannot see into its child processes")
}
