//go:build !purego

package eventpath

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// closeContainer returns the offset just past the object or array that s[i] is
// directly inside. Most of a large event is passed over here.
func closeContainer(s string, i int) int {
	if hasVectors && len(s) >= 64 {
		return closeContainerByBlocks(s, i)
	}
	return closeContainerByStrings(s, i)
}

// closeContainerByBlocks takes 64 bytes at a time, and needs s to have as many.
//
//go:noescape
func closeContainerByBlocks(s string, i int) int
