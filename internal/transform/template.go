package transform

import (
	"cmp"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// A style is how a placeholder's value is written. It is settled by where the placeholder stands, never by the event.
type style uint8

const (
	asPlainText  style = iota // in a text template
	inJSONString              // its text, escaped
	asJSONValue               // its JSON
)

// A template is fixed text with holes.
type template struct {
	json   bool
	holes  []hole
	tail   []byte // the text after the last hole
	values reader // one for each hole
}

type hole struct {
	before string
	style  style
}

func (t *template) apply(d *draft) error {
	text, err := t.render(d)
	if t.json {
		d.setData(jsonType, event.Data{Kind: event.JSONData, Bytes: text})
	} else {
		d.setData(textType, event.Data{Kind: event.TextData, Bytes: text})
	}
	return err
}

func (t *template) render(d *draft) (string, error) {
	values, err := t.values.read(d)
	if err != nil {
		return "", err
	}
	size := len(t.tail)
	for i, h := range t.holes {
		size += len(h.before) + len(values[i])
	}
	// The text is written, copied and then checked as an event's data.
	if err := d.pace(4 * min(size, event.MaxSize)); err != nil {
		return "", err
	}
	out := make([]byte, 0, min(size, event.MaxSize))
	for i, h := range t.holes {
		out = append(out, h.before...)
		switch value := values[i]; h.style {
		case asPlainText:
			out = append(out, textOf(value)...)
		case inJSONString:
			out = jsonscan.AppendEscaped(out, textOf(value))
		case asJSONValue:
			out = append(out, cmp.Or(value, "null")...)
		}
		if len(out) > event.MaxSize {
			return "", errTooLarge
		}
	}
	return string(append(out, t.tail...)), d.spend(size + len(t.holes)*stepCost)
}
