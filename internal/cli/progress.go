package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	// progressDelay spares quick work the flicker of a bar.
	progressDelay = 300 * time.Millisecond
	// progressInterval is the time between lines of progress where no bar can be drawn, as in a CI log.
	progressInterval = 10 * time.Second
)

// A progress shows on standard error how far some work has come.
type progress struct {
	*program
	began, lastLine time.Time
	bar             *progressbar.ProgressBar // nil until it is first drawn
}

func (p *program) newProgress() *progress {
	return &progress{program: p, began: time.Now(), lastLine: time.Now()}
}

// show reports work that is so far done. A total of 0 is unknown. The text is our own, and is not escaped.
func (p *progress) show(done, total int64, text string) {
	switch {
	case !p.notes.Interactive():
		if time.Since(p.lastLine) >= progressInterval {
			p.lastLine = time.Now()
			p.note("%s", text)
		}
		return
	case time.Since(p.began) < progressDelay:
		return
	case total == 0:
		total = -1 // a spinner
	}
	if p.bar == nil || p.bar.GetMax64() != total {
		p.clear()
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.Stderr),
			progressbar.OptionSetWidth(24),
			progressbar.OptionSetTheme(progressbar.Theme{Saucer: "█", SaucerPadding: "░"}),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(done) // a bar that cannot be drawn is no reason to stop the work
	p.bar.Describe(text)
}

// clear removes the bar, so that a line can be printed. The next show draws it again.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
