package transform

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/transform/splice"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxUnfolded bounds unfold_array, which goes over the data once for each element.
const maxUnfolded = 1000

func argumentAt(i int) computation {
	return func(_ *draft, a []argument) (string, error) { return a[i].value, nil }
}

func checkRemovable(_ *compiler, s *step) error {
	if name, _ := s.bindings[0].path.Attribute(); required(name) {
		return refuse(s.bindings[0].pointer, "every event needs its %s; use replace to change it, or duplicate to copy it", name)
	}
	return nil
}

func remove(d *draft, s *step, _ []argument) error { return d.put(s.bindings[0].path, "") }

func checkMovable(c *compiler, s *step) error {
	for _, b := range s.bindings {
		if b.path.HasWildcard() {
			return refuse(b.pointer, "%s takes one value, so no [*]; run it inside array_foreach", s.command.name)
		}
	}
	return checkRemovable(c, s)
}

func move(d *draft, s *step, a []argument) error {
	from, to := &s.bindings[0], &s.bindings[1]
	outer, inner := from.path.Steps(), to.path.Steps()
	if from.inData() && len(inner) > len(outer) && slices.Equal(outer, inner[:len(outer)]) {
		// The value moves down into its own place.
		if err := d.put(from.path, "{}"); err != nil {
			return err
		}
		return to.write(d, a[0].value)
	}
	// Writing comes first, because removing an element shifts the indexes after it.
	if err := to.write(d, a[0].value); err != nil {
		return err
	}
	return d.put(from.path, "")
}

func length(_ *draft, a []argument) (string, error) {
	n := 0
	switch value := a[1].value; value[0] {
	case '"':
		n = utf8.RuneCountInString(jsonscan.Unquote(value))
	case '[':
		for range jsonscan.Elements(value) {
			n++
		}
	case '{':
		keys := map[string]bool{}
		for key := range jsonscan.Members(value) {
			keys[key] = true
		}
		n = len(keys)
	default:
		return "", fmt.Errorf("%s has no length", jsonscan.Describe(value))
	}
	return strconv.Itoa(n), nil
}

func compileNested(c *compiler, s *step) error {
	if !s.bindings[0].inData() {
		return refuse(s.bindings[0].pointer, "an attribute is never an array; give a path in the data")
	}
	for _, b := range s.bindings[1:] {
		compile := c.command
		if b.written[0] == '{' {
			compile = c.step
		}
		nested, err := compile(b.pointer, b.written)
		if err != nil {
			return err
		}
		s.nested = append(s.nested, nested)
	}
	s.bindings = s.bindings[:1]
	return nil
}

var everyElement = []eventpath.Step{{Kind: eventpath.Every}}

// eachElement replaces the elements of an array with what visit gives while the element stands in for the data.
func eachElement(d *draft, array string, visit func() (string, error)) (string, error) {
	data, inElement := d.data, d.inElement
	defer func() { d.data, d.inElement = data, inElement }()
	d.inElement = true
	i := -1
	result, err := splice.Edit(array, everyElement, event.MaxSize, func(element string) (string, error) {
		i++
		d.data = event.Data{Kind: event.JSONData, Bytes: element}
		return visit()
	})
	switch {
	case errors.Is(err, splice.ErrTooLarge):
		return "", errTooLarge
	case err != nil:
		return "", fmt.Errorf("element %d: %w", i, err)
	}
	return result, nil
}

func forEach(d *draft, s *step, _ []argument) error {
	b := &s.bindings[0]
	return d.edit(b.path, func(array string) (string, error) {
		if present(array) == "" {
			return array, b.absent(d)
		}
		if _, err := b.converted(d, array); err != nil {
			return "", err
		}
		return eachElement(d, array, func() (string, error) {
			for i := range s.nested {
				if err := s.nested[i].run(d); err != nil {
					return "", err
				}
			}
			if d.data.Kind != event.JSONData {
				return "", errors.New("a command changed datacontenttype; do that outside array_foreach")
			}
			return d.data.Bytes, nil
		})
	})
}

func compileElementTemplate(c *compiler, s *step) error {
	b := &s.bindings[2]
	parser := templateParser{compiler: c, template: &template{}, elements: true}
	if err := parser.text(b.constant.text, asPlainText); err != nil {
		return locate(err, b.pointer, 0)
	}
	s.template = parser.template
	c.passages = append(c.passages, passage{b.pointer, b.constant.text, useAsElementTemplate})
	return nil
}

func renderArray(d *draft, s *step, a []argument) error {
	rendered, err := eachElement(d, a[1].value, func() (string, error) {
		text, err := s.template.render(d)
		return quote(text), err
	})
	if err != nil {
		return err
	}
	return s.bindings[0].write(d, rendered)
}

func checkPrefix(_ *compiler, s *step) error {
	b := &s.bindings[1]
	if steps := b.path.Steps(); len(steps) == 0 || steps[len(steps)-1].Key == "" {
		return refuse(b.pointer, `prefix must be a path in the data that ends in a key, such as "$.data.item"`)
	}
	return nil
}

func unfold(d *draft, s *step, a []argument) error {
	if d.opaque() {
		return &notJSONError{d.content}
	}
	steps := slices.Clone(s.bindings[1].path.Steps())
	last := &steps[len(steps)-1]
	prefix, i := last.Key+"-", 0
	for element := range jsonscan.Elements(a[0].value) {
		if i == maxUnfolded {
			return fmt.Errorf("the array has more than %d elements; use jq for so many", maxUnfolded)
		}
		*last = eventpath.Step{Kind: eventpath.Key, Key: prefix + strconv.Itoa(i)}
		if err := d.editJSON(steps, func(string) (string, error) { return element, nil }); err != nil {
			return err
		}
		i++
	}
	return nil
}
