package terminal

import (
	"encoding/json"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// A Printer writes lines to a terminal, a pipe or a file, with styles only on
// the first. It is not safe for concurrent use.
type Printer struct {
	w      io.Writer
	screen *os.File // nil unless w is a terminal that takes control sequences
	styled bool
	err    error
}

// NewPrinter returns a Printer for w. It heeds NO_COLOR and TERM=dumb.
func NewPrinter(w io.Writer, getenv func(string) string) *Printer {
	p := &Printer{w: w}
	if IsTerminal(w) && getenv("TERM") != "dumb" && enableSequences(w.(*os.File)) {
		p.screen, p.styled = w.(*os.File), getenv("NO_COLOR") == ""
	}
	return p
}

// IsTerminal reports whether a reader or a writer is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Interactive reports whether lines can be drawn over, as a progress bar needs.
func (p *Printer) Interactive() bool { return p.screen != nil }

// Err returns the first error that writing met.
func (p *Printer) Err() error { return p.err }

// Line prints a line as Format makes it.
func (p *Printer) Line(format string, args ...any) {
	text := Format(format, args...)
	line := string(text)
	if !p.styled {
		line = text.unstyled()
	}
	_, err := io.WriteString(p.w, strings.TrimRight(line, " ")+"\n")
	p.keep(err)
}

// Fit prints a line as Line does, but cut to the width of the terminal.
// A pipe or a file gets all of it.
func (p *Printer) Fit(format string, args ...any) {
	text := Format(format, args...)
	if p.screen != nil {
		if width, _, err := term.GetSize(int(p.screen.Fd())); err == nil && width > 0 {
			text = text.Clip(width)
		}
	}
	p.Line("%s", text)
}

// Block prints each line of text after the prefix.
func (p *Printer) Block(prefix Text, text string) {
	for line := range strings.Lines(text) {
		p.Line("%s%s", prefix, strings.TrimSuffix(line, "\n"))
	}
}

// JSON prints v as indented JSON.
func (p *Printer) JSON(v any) { p.encode(v, "  ") }

// JSONLine prints v as JSON on one line.
func (p *Printer) JSONLine(v any) { p.encode(v, "") }

func (p *Printer) encode(v any, indent string) {
	encoder := json.NewEncoder(JSONWriter(p.w))
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	p.keep(encoder.Encode(v))
}

func (p *Printer) keep(err error) {
	if p.err == nil {
		p.err = err
	}
}
