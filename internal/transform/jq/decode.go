package jq

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/cpu"
)

// decode turns valid JSON into gojq's values. Unlike encoding/json, it lets the first of duplicate keys win. Unlike
// gjson's own Value, it leaves numbers as text until the program computes with them, so that none loses digits.
func decode(text string, pace *cpu.Meter) (any, error) {
	d := decoder{pace: pace}
	value := d.value(gjson.Parse(text))
	return value, d.err
}

type decoder struct {
	pace *cpu.Meter
	err  error
}

// admit counts what a value takes in memory, and the pass that gjson makes over it at each level.
func (d *decoder) admit(v gjson.Result) bool {
	size := 3 * elementCost
	if v.IsObject() {
		size = objectCost
	}
	if !d.pace.Allocate(size) || !d.pace.Spend(len(v.Raw)) {
		d.err = errStopped
	}
	return !d.pace.Stopped()
}

func (d *decoder) value(v gjson.Result) any {
	switch {
	case !d.admit(v):
		return nil
	case v.IsObject():
		object := map[string]any{}
		v.ForEach(func(key, member gjson.Result) bool {
			decoded := d.value(member)
			if _, repeated := object[key.Str]; !repeated {
				object[key.Str] = decoded
			}
			return !d.pace.Stopped()
		})
		return object
	case v.IsArray():
		array := []any{}
		v.ForEach(func(_, element gjson.Result) bool {
			array = append(array, d.value(element))
			return !d.pace.Stopped()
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
