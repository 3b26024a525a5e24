package cli

import (
	"context"
	"fmt"
	"iter"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// A searchProgress shows how far a search of one or more logs has come.
type searchProgress struct {
	bar      *progress
	searched int
}

func (s *searchProgress) show(page client.EventPage, percent int) {
	s.searched += page.Searched
	s.bar.show(int64(percent), 100, fmt.Sprintf("%d%% searched, %s; Ctrl-C stops", percent, counted(s.searched, "event")))
}

// search yields the events that q selects, and shows progress while it waits for them.
func (p *program) search(ctx context.Context, c *client.Client, bus string, q client.EventQuery) iter.Seq2[resource.StoredEvent, error] {
	return func(yield func(resource.StoredEvent, error) bool) {
		progress := searchProgress{bar: p.newProgress()}
		defer progress.bar.clear()
		percent := 0
		for page, err := range c.Search(ctx, bus, q) {
			if err != nil || len(page.Events) > 0 {
				progress.bar.clear()
			}
			if ctx.Err() != nil && percent > 0 {
				p.note("the search was stopped at %d%%", percent)
			}
			if err != nil {
				yield(resource.StoredEvent{}, err)
				return
			}
			for _, stored := range page.Events {
				if !yield(stored, nil) {
					return
				}
			}
			percent = page.Percent
			progress.show(page, percent)
		}
	}
}
