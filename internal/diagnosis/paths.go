package diagnosis

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxReadPaths is how many of a filter's paths are looked for, since each may take a pass over every event.
	maxReadPaths = 200
	// maxPathWarnings keeps the answer readable when a filter is tried on the wrong events.
	maxPathWarnings = 10
)

// paths finds the paths that a filter reads and no event has. The zero value is ready.
type paths struct {
	known map[pathKey]*readPath
	// unseen has those that no event has had so far, in the order of the filter.
	unseen []*readPath
	// searched counts the events that were looked through.
	searched  int
	inventory inventory
	job       cpu.Job
}

// A pathKey tells apart the paths of the same text that are read in different ways.
type pathKey struct {
	text string
	// dialect is "pattern", whose paths go through arrays and dotted keys, "cel", or "" for all others. To those two,
	// null is a value.
	dialect string
}

// A readPath is a path that some clause reads.
type readPath struct {
	path eventpath.Path
	// pointer is that of the first clause that reads the path.
	pointer     string
	nullIsValue bool
	seen        bool

	// A clause found nothing there, and was content with that, or was not.
	absenceAccepted, absenceRefused bool
	// mayAskForAbsence is a guess from the form of a clause, for one that no event reaches.
	mayAskForAbsence bool
}

func (p *paths) searching() bool { return len(p.unseen) > 0 }

// note learns the paths that a filter reads, and what it found at them, from the explanation of the next event to be
// searched.
func (p *paths) note(root *dialects.Explanation) { p.noteClause(root, dialects.True, "") }

// noteClause is told which result of the clause would help the event to match.
func (p *paths) noteClause(x *dialects.Explanation, helpful dialects.Result, dialect string) {
	if x.Kind == "pattern" || x.Kind == "cel" {
		dialect = x.Kind
	}
	for _, text := range x.Reads {
		if read := p.readBy(x, pathKey{text, dialect}); read != nil {
			read.absenceAccepted = read.absenceAccepted || x.Result == helpful
		}
	}
	switch read := p.readBy(x, pathKey{x.Path, dialect}); {
	case read == nil:
	case x.Result == dialects.Skipped:
		read.mayAskForAbsence = read.mayAskForAbsence || helpful == dialects.False || x.Kind == "IS NULL" ||
			dialect == "pattern" && strings.Contains(x.Clause, "exist") && !strings.Contains(x.Clause, "true")
	case !x.Missing:
		read.seen = read.seen || x.Value != nil
	case x.Result == helpful:
		read.absenceAccepted = true
	default:
		read.absenceRefused = true
	}
	for i := range x.Children {
		p.noteClause(&x.Children[i], helpfulBelow(x, helpful), dialect)
	}
}

// readBy returns nil if the clause reads no path that can be looked for.
func (p *paths) readBy(x *dialects.Explanation, key pathKey) *readPath {
	inPattern := key.dialect == "pattern"
	if key.text == "" || inPattern && len(x.Children) > 0 { // The fields below a pattern's group name the whole paths.
		return nil
	}
	if read, known := p.known[key]; known || len(p.known) == maxReadPaths {
		return read
	}
	if p.known == nil {
		p.known = map[pathKey]*readPath{}
	}
	path, err := eventpath.Parse(key.text)
	if err != nil || strings.HasSuffix(key.text, "…") { // It is no path into the event, or was cut short.
		p.known[key] = nil
		return nil
	}
	if inPattern && len(path.Steps()) > 0 {
		path = path.Flattened()
	}
	read := &readPath{path: path, pointer: x.Pointer, nullIsValue: key.dialect != ""}
	// An explanation names the path in a function's argument only when it is missing, so earlier events may have had it.
	read.seen = p.searched > 0 && p.inventory.mayHave(path)
	p.known[key], p.unseen = read, append(p.unseen, read)
	return read
}

// search looks for the paths in an event, whether or not the filter came to read them. It does nothing once ctx has ended.
func (p *paths) search(ctx context.Context, e event.Event) {
	if ctx.Err() != nil {
		return
	}
	ended := p.job.Run(ctx, func(meter *cpu.Meter) (hitLimit bool) {
		for _, read := range p.unseen {
			read.seen = read.seen || read.isIn(e, meter)
		}
		p.inventory.add(e, meter)
		return false
	})
	p.unseen = slices.DeleteFunc(p.unseen, func(read *readPath) bool { return read.seen })
	if ended == nil {
		p.searched++
	}
}

func (r *readPath) isIn(e event.Event, meter *cpu.Meter) (found bool) {
	look := func(v eventpath.Value) bool {
		found = v.Kind != eventpath.Null || r.nullIsValue
		return !found
	}
	if r.path.IsFlat() {
		r.path.EachIn(e, eventpath.Scope{}, meter, look)
	} else {
		r.path.EachCounted(e, meter, look)
	}
	return found
}

// warnings names the paths that no event had, except those whose absence the filter asks for. The error is ctx's.
func (p *paths) warnings(ctx context.Context) (warnings []resource.Fault, err error) {
	for _, read := range p.unseen {
		intended := read.absenceAccepted || read.mayAskForAbsence && !read.absenceRefused
		if read.seen || intended || p.searched == 0 || len(warnings) == maxPathWarnings {
			continue
		}
		var remedy string
		if err := cpu.Run(ctx, func(meter *cpu.Meter) { remedy = p.inventory.remedy(read.path, meter) }); err != nil {
			return nil, err
		}
		detail := fmt.Sprintf("none of the newest %d events has %s", p.searched, read.path)
		if p.searched == 1 {
			detail = fmt.Sprintf("the newest event has no %s", read.path)
		}
		warnings = append(warnings, resource.Fault{Pointer: read.pointer, Detail: detail + remedy})
	}
	return warnings, nil
}
