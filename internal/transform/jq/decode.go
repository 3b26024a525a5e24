package jq

import (
	"encoding/json"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// decode turns valid JSON into gojq's values. Unlike encoding/json, it lets the first of duplicate keys win. Numbers
// stay text until the program computes with them.
func decode(text string) (any, error) {
	d := decoder{text: text}
	value := d.value()
	return value, d.err
}

type decoder struct {
	text string
	at   int
	err  error
}

// peek returns the first byte of the next token, skipping the separators, which valid JSON makes redundant.
func (d *decoder) peek() byte {
	for d.text[d.at] <= ' ' || d.text[d.at] == ',' || d.text[d.at] == ':' {
		d.at++
	}
	return d.text[d.at]
}

func (d *decoder) scalar() string {
	start := d.at
	d.at = jsonscan.Skip(d.text, start)
	return d.text[start:d.at]
}

func (d *decoder) value() any {
	switch first := d.peek(); first {
	case '{':
		object := map[string]any{}
		for d.at++; d.peek() != '}'; {
			key := jsonscan.Unquote(d.scalar())
			member := d.value()
			if _, repeated := object[key]; !repeated {
				object[key] = member
			}
		}
		d.at++
		return object
	case '[':
		array := []any{}
		for d.at++; d.peek() != ']'; {
			array = append(array, d.value())
		}
		d.at++
		return array
	case '"':
		return jsonscan.Unquote(d.scalar())
	case 't', 'f':
		return d.scalar() == "true"
	case 'n':
		d.scalar()
		return nil
	}
	number := d.scalar()
	if len(strings.TrimPrefix(number, "-")) > maxDigits {
		d.err = errDigits
	}
	return json.Number(number)
}
