//go:build !windows

package terminal

import "os"

func enableSequences(*os.File) bool { return true }
