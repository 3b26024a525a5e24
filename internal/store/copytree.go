package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// copyTree follows links. os.CopyFS would copy them as links, and so lead a server on the copy to the original.
func copyTree(ctx context.Context, from, to string) error {
	info, err := os.Stat(from)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if !info.IsDir() {
		return copyFile(from, to)
	}
	entries, err := os.ReadDir(from)
	if err == nil {
		err = os.Mkdir(to, 0o700)
	}
	for _, entry := range entries {
		if err == nil {
			err = copyTree(ctx, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()))
		}
	}
	return err
}

func copyFile(from, to string) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, original)
	return errors.Join(err, copied.Close())
}
