package eventtype

import (
	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// The work that one event may take grows with its size, so that a request is bounded by its own. The densest data, an
// array of digits, needs about half of it against a plain schema.
const baseWork, workPerByte = 20_000_000, 2500

func workLimit(bytes int) int { return baseWork + workPerByte*bytes }

// A Violation says where data does not fit a schema, and why.
type Violation struct {
	// Pointer leads from the data to the bad value, or to where a missing one should be.
	Pointer string
	// Reason is a sentence that lacks its subject, such as "must be at least 0". It quotes nothing from the data.
	Reason string
}

func violationAt(path []string, reason string) *Violation {
	v := &Violation{Reason: reason}
	for _, step := range path {
		v.Pointer = jsonscan.Pointer(v.Pointer, step)
	}
	return v
}

// Validate returns nil if the data fits. Absent data counts as null. Data that cannot be checked, because it is not
// JSON or would take too long, does not fit. If the meter stops, the result means nothing.
func (s *Schema) Validate(data event.Data, meter *cpu.Meter) *Violation {
	text := "null"
	switch data.Kind {
	case event.NoData:
	case event.JSONData:
		text = jsonscan.Trim(data.Bytes)
	default:
		return &Violation{Reason: "is not JSON; send it with the content type application/json"}
	}
	v := s.check(meter, workLimit(len(text)), func(b *budget) any { return (&decoder{budget: b}).decode(text) })
	if v != nil && data.Kind == event.NoData {
		v.Reason = "is required"
	}
	return v
}

func (s *Schema) check(meter *cpu.Meter, limit int, value func(*budget) any) (v *Violation) {
	c, reused := s.checkers.Get().(*checker)
	if !reused {
		c = newChecker(s)
	}
	aborted := c.budget.run(meter, limit, func() { v = c.check(value(&c.budget)) })
	c.reset()
	s.checkers.Put(c)
	switch {
	case aborted == nil:
		return v
	case aborted.violation != nil:
		return aborted.violation
	}
	return &Violation{Reason: "takes more work to check than its size allows; nest it less deeply, or simplify the schema's alternatives and patterns"}
}
