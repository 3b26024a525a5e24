package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableSequences asks the console to obey control sequences, and reports whether it will.
func enableSequences(f *os.File) bool {
	var mode uint32
	console := windows.Handle(f.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
