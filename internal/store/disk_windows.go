package store

import "golang.org/x/sys/windows"

func freeSpace(dir string) (int64, error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	return int64(free), err
}

// SyncDir does nothing, because Windows cannot sync a directory.
func SyncDir(string) error { return nil }

// belongsToAnother reports false, because on Windows a new file takes its permissions from its directory.
func belongsToAnother(string) bool { return false }
