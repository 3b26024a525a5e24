package splice

import (
	"errors"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
)

// ErrTooLarge says that an edit was given up because its result passed the limit.
var ErrTooLarge = errors.New("the result is too large")

// A Change gives the new value for an old one. Either is "" for none.
type Change func(old string) (string, error)

// Edit applies change to each place that path names, and makes the objects and arrays that a new value needs. Later
// duplicates of a key on the path are dropped, or a reader that lets the last key win would still see the old value.
// It gives up soon after the result passes limit bytes.
func Edit(text string, path []eventpath.Step, limit int, change Change) (string, error) {
	e := editor{limit: limit, change: change}
	return e.edit(text, path)
}

type editor struct {
	limit  int
	change Change
}

func (e *editor) edit(text string, path []eventpath.Step) (string, error) {
	if len(path) == 0 {
		return e.change(text)
	}
	step := path[0]
	if text != "" && fits(step, text[0]) {
		return e.container(text, step, path[1:])
	}
	if step.Kind == eventpath.Every {
		return text, nil
	}
	child, err := e.edit("", path[1:])
	switch {
	case err != nil || child == "":
		return text, err
	case text != "" && text != "null":
		return "", fmt.Errorf("the path leads through %s, which cannot hold %s", Describe(text), place(step))
	case step.Kind == eventpath.Index:
		added, err := e.addition(step, false, step.Index, child)
		return "[" + added + "]", err
	}
	added, err := e.addition(step, true, 0, child)
	return "{" + added + "}", err
}

func (e *editor) container(text string, step eventpath.Step, rest []eventpath.Step) (string, error) {
	var out rebuilt
	c, ok := open(text, 0)
	first, ahead, found := c.start, position(text, 0, step.Index), false
	kept, last := 0, 1 // how many values stay so far, and where the latest value ends
	for ; ok; ahead-- {
		end := c.end()
		named := c.keyed && c.key == step.Key || !c.keyed && (ahead == 0 || step.Kind == eventpath.Every)
		old := text[c.value:end]
		value := old
		if named && found && c.keyed {
			value = ""
		} else if named {
			var err error
			if value, err = e.edit(old, rest); err != nil {
				return "", err
			}
			found = true
		}
		switch {
		case value == "":
			// It goes with the comma before it, or, while none stays, with the one after.
			out.replace(text, max(last, first), end, "")
		case kept == 0 && c.start > first:
			out.replace(text, last, c.start, "")
			fallthrough
		default:
			if kept++; value != old {
				out.replace(text, c.value, end, value)
			}
		}
		if out.size > e.limit {
			return "", ErrTooLarge
		}
		last, ok = end, c.next(end)
	}
	if !found && step.Kind != eventpath.Every {
		child, err := e.edit("", rest)
		if err == nil && child != "" {
			if child, err = e.addition(step, c.keyed, ahead, child); kept > 0 {
				child = "," + child
			}
			out.replace(text, last, last, child)
		}
		if err != nil {
			return "", err
		}
	}
	return out.finish(text), nil
}

// addition returns a new member, or a new element after the given number of nulls.
func (e *editor) addition(step eventpath.Step, keyed bool, gap int, value string) (string, error) {
	const filler = "null,"
	switch {
	case keyed:
		return string(jsonscan.AppendString(nil, step.Key)) + ":" + value, nil
	case gap < 0:
		return "", fmt.Errorf("the array has no %s", place(step))
	case gap > e.limit/len(filler):
		return "", ErrTooLarge
	}
	return strings.Repeat(filler, gap) + value, nil
}

// rebuilt is a text with stretches replaced, from left to right. It is copied once, at the end.
type rebuilt struct {
	pieces []string
	size   int
	done   int // how much of the text the pieces account for
}

func (r *rebuilt) replace(text string, start, end int, with string) {
	r.pieces = append(r.pieces, text[r.done:start], with)
	r.size += start - r.done + len(with)
	r.done = end
}

func (r *rebuilt) finish(text string) string {
	return strings.Join(append(r.pieces, text[r.done:]), "")
}

func place(step eventpath.Step) string {
	if step.Kind == eventpath.Key {
		return fmt.Sprintf("the key %.80q", step.Key)
	}
	return fmt.Sprintf("element %d", step.Index)
}

// Describe names the type of a value, for messages.
func Describe(value string) string {
	return [...]string{
		eventpath.Missing: "null", eventpath.String: "a string", eventpath.Number: "a number",
		eventpath.Bool: "a Boolean", eventpath.Object: "an object", eventpath.Array: "an array",
	}[eventpath.FromJSON(value).Kind]
}
