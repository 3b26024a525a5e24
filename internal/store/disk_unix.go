//go:build unix

package store

import "golang.org/x/sys/unix"

func freeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the fields' types differ between systems
}
