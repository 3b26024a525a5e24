//go:build !amd64 || purego

package eventpath

func closeContainer(s string, i int) int { return closeContainerByStrings(s, i) }
