package splice

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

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
	step, rest := path[0], path[1:]
	switch fits := step.Fits(text); {
	case fits && step.Kind == eventpath.Every:
		return e.rewrite(text, func(element jsonscan.Item) (string, error) { return e.edit(element.Value, rest) })
	case fits:
		return e.editItem(text, step, rest)
	case step.Kind == eventpath.Every:
		return text, nil
	}
	child, err := e.edit("", rest)
	switch {
	case err != nil || child == "":
		return text, err
	case text != "" && text != "null":
		return "", fmt.Errorf("the path leads through %s, which cannot hold %s", jsonscan.Describe(text), place(step))
	case step.Kind == eventpath.Index:
		added, err := e.addition(step, false, step.Index, child)
		return "[" + added + "]", err
	}
	added, err := e.addition(step, true, 0, child)
	return "{" + added + "}", err
}

// A target is what one step names in an object or an array.
type target struct {
	// item has an empty Value if the step names nothing.
	item jsonscan.Item
	// repeated is set if the key occurs again later.
	repeated bool
	// keyed is set if the container is an object.
	keyed bool
	// position is the item's index, if the container is an array.
	position int
	// These two are set if there is no such item, and say where one would be added.
	count, end int
}

func findTarget(container string, step eventpath.Step) target {
	t := target{keyed: container[0] == '{', end: len("{")}
	if !t.keyed {
		t.position = step.Position(container)
	}
	for item := range jsonscan.Items(container) {
		switch {
		case !t.keyed && t.count == t.position:
			t.item = item
			return t
		case t.keyed && item.Key == step.Key && t.item.Value != "":
			t.repeated = true
			return t
		case t.keyed && item.Key == step.Key:
			t.item = item
		}
		t.count, t.end = t.count+1, item.End
	}
	return t
}

// editItem edits the one item that step names in a container that it fits.
//
// sjson is used only to replace a value. When it removes or adds one, it moves or drops the white space of the
// neighbours, and it leaves duplicate keys in place.
func (e *editor) editItem(container string, step eventpath.Step, rest []eventpath.Step) (string, error) {
	t := findTarget(container, step)
	old := t.item.Value
	value, err := e.edit(old, rest)
	switch {
	case err != nil:
		return "", err
	case value == old && !t.repeated:
		return container, nil
	case old == "":
		return e.add(container, step, t, value)
	case value == "" || t.repeated:
		return e.rewrite(container, func(item jsonscan.Item) (string, error) {
			switch {
			case item.Start == t.item.Start:
				return value, nil
			case t.keyed && item.Key == step.Key:
				return "", nil
			}
			return item.Value, nil
		})
	case t.item.ValueStart()+len(value) > e.limit:
		return "", ErrTooLarge
	case t.keyed:
		// The colon tells sjson that what follows is a key, even if it is a number or starts with a colon itself.
		return sjson.SetRaw(container, ":"+gjson.Escape(step.Key), value)
	}
	return sjson.SetRaw(container, strconv.Itoa(t.position), value)
}

// add puts a value after the last item of a container, and ahead of any white space there.
func (e *editor) add(container string, step eventpath.Step, t target, value string) (string, error) {
	added, err := e.addition(step, t.keyed, t.position-t.count, value)
	if err != nil {
		return "", err
	}
	if t.count > 0 {
		added = "," + added
	}
	return container[:t.end] + added + container[t.end:], nil
}

// rewrite gives each item of a container the value that newValue returns for it, and removes it if that is "".
func (e *editor) rewrite(container string, newValue func(jsonscan.Item) (string, error)) (string, error) {
	var out rebuilt
	previousEnd, anyKept := 0, false
	for item := range jsonscan.Items(container) {
		value, err := newValue(item)
		if err != nil {
			return "", err
		}
		separator := cmp.Or(previousEnd, item.Start) // where the comma and the white space before the item start
		if value == "" {
			out.replace(container, separator, item.End, "")
		} else {
			if !anyKept && separator < item.Start {
				// Everything before it was removed, so its comma goes too.
				out.replace(container, separator, item.Start, "")
			}
			if value != item.Value {
				out.replace(container, item.ValueStart(), item.End, value)
			}
			anyKept = true
		}
		if out.size > e.limit {
			return "", ErrTooLarge
		}
		previousEnd = item.End
	}
	return out.finish(container), nil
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
	// done is how much of the text the pieces account for.
	done int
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
