package jq

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// decode turns valid JSON into gojq's values. Unlike encoding/json, it lets the first of duplicate keys win. Unlike
// gjson's own Value, it leaves numbers as text until the program computes with them, so that none loses digits.
func decode(text string) (any, error) {
	var d decoder
	value := d.value(gjson.Parse(text))
	return value, d.err
}

type decoder struct{ err error }

func (d *decoder) value(v gjson.Result) any {
	switch {
	case v.IsObject():
		object := map[string]any{}
		v.ForEach(func(key, member gjson.Result) bool {
			decoded := d.value(member)
			if _, repeated := object[key.Str]; !repeated {
				object[key.Str] = decoded
			}
			return true
		})
		return object
	case v.IsArray():
		array := []any{}
		v.ForEach(func(_, element gjson.Result) bool {
			array = append(array, d.value(element))
			return true
		})
		return array
	case v.Type == gjson.Number:
		if len(strings.TrimPrefix(v.Raw, "-")) > maxDigits {
			d.err = errDigits
		}
		return json.Number(v.Raw)
	}
	return v.Value()
}
