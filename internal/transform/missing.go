package transform

import (
	"fmt"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/transform/jq"
	"github.com/eventbus/eventbus/pkg/event"
)

// A missingError is a step's failure to find a value. It makes its message only when asked, because that may take a
// pass over the data, and the failure of an optional step is never shown.
type missingError struct {
	written string
	// within is what a path into the data was looked up in, if there was such a path.
	within *content
}

func (e *missingError) Error() string {
	var reason string
	if e.within != nil {
		reason = e.within.whyNoMembers()
	}
	if reason != "" {
		reason = " (" + reason + ")"
	}
	return fmt.Sprintf(`%s is missing or null%s; if some events lack it, add "optional": true to the step`, e.written, reason)
}

func (b *binding) missing(d *draft) error {
	err := &missingError{written: b.written}
	switch {
	case b.fromMember:
		err.within = new(d.original)
	case len(b.path.Steps()) > 0 && !d.inElement:
		err.within = new(d.content)
	}
	return err
}

// absent is the outcome of editing a value that is not there: under [*] such elements are passed over.
func (b *binding) absent(d *draft) error {
	if b.path.HasWildcard() {
		return nil
	}
	return b.missing(d)
}

// A notJSONError is a step's failure to write a member into data that is not JSON. Like a missingError, it makes its
// message only when asked.
type notJSONError struct{ content }

func (e *notJSONError) Error() string {
	return "the data has no members to write (" + e.whyNoMembers() + "); a template or jq can replace it"
}

func (c *content) whyNoMembers() string {
	return eventpath.WhyNoMembersIn(c.data, textOf(c.attribute("datacontenttype")))
}

// blameData adds to the failure of a jq program that may have read into data that has no members.
func (t *Transformer) blameData(err error, input event.Event) error {
	if err == nil || !t.program.MentionsData() || jq.HitLimit(err) {
		return err
	}
	if reason := eventpath.WhyNoMembers(input); reason != "" {
		return fmt.Errorf("%w (%s)", err, reason)
	}
	return err
}
