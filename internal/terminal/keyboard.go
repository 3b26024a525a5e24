package terminal

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/term"
)

// ReadHidden reads a line from a terminal without showing it. If ctx ends first, the read is left behind and the
// terminal shows what is typed again.
func ReadHidden(ctx context.Context, keyboard io.Reader) (string, error) {
	f, ok := keyboard.(*os.File)
	if !ok {
		return "", errors.New("the input is not a terminal")
	}
	fd := int(f.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	type result struct {
		line []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		line, err := term.ReadPassword(fd)
		done <- result{line, err}
	}()
	select {
	case r := <-done:
		return string(r.line), r.err
	case <-ctx.Done():
		return "", errors.Join(ctx.Err(), term.Restore(fd, before))
	}
}
