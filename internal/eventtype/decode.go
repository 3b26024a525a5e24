package eventtype

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// What decoding counts as work for each value, and as memory for an element, an object and a member.
const (
	decodeWork                             = 150
	elementBytes, objectBytes, memberBytes = 64, 350, 96
)

// A decoder builds the values that the library works on. encoding/json could do that, but it cannot be interrupted,
// copies every string, and keeps the last of duplicate keys without a word.
type decoder struct {
	budget *budget
	path   []string
}

// decode takes valid JSON with no white space around it. It aborts at a duplicate key, because readers disagree on
// which of the two counts, so that no verdict would hold for all of them.
func (d *decoder) decode(text string) any {
	d.budget.Spend(decodeWork + len(text))
	switch text[0] {
	case '{':
		return d.object(text)
	case '[':
		return d.array(text)
	case '"':
		return jsonscan.Unquote(text)
	case 't', 'f':
		return text[0] == 't'
	case 'n':
		return nil
	}
	return json.Number(text)
}

func (d *decoder) object(text string) map[string]any {
	object := map[string]any{}
	d.budget.hold(objectBytes)
	for key, value := range jsonscan.Members(text) {
		d.budget.hold(memberBytes)
		if _, repeated := object[key]; repeated {
			panic(abort{violationAt(append(d.path, key), "is given twice; keep one")})
		}
		object[key] = d.child(key, value)
	}
	return object
}

func (d *decoder) array(text string) []any {
	array := []any{}
	for element := range jsonscan.Elements(text) {
		d.budget.hold(elementBytes)
		array = append(array, d.child(strconv.Itoa(len(array)), element))
	}
	return slices.Clip(array)
}

func (d *decoder) child(step, text string) any {
	d.path = append(d.path, step)
	value := d.decode(text)
	d.path = d.path[:len(d.path)-1]
	return value
}
