package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/transform/splice"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxWork bounds the bytes that the parts before jq go over for one event. Each step is linear, but array_foreach
	// repeats steps as often as the event likes.
	maxWork = 512 << 20
	// maxHeld bounds the values that are in memory at once for a command, a template or the variables.
	maxHeld = 16 << 20
)

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
)

var (
	errTooLarge = fmt.Errorf("the result is over the event size limit of %d bytes", event.MaxSize)
	errTooDeep  = fmt.Errorf("the result is nested deeper than the limit of %d levels", event.MaxDepth)
	errHeld     = fmt.Errorf("the values read take more than %d MiB; read large ones fewer times", maxHeld>>20)
	errWork     = fmt.Errorf("the steps went over more than %d MiB for one event; use fewer on large data, or jq", maxWork>>20)
)

// A draft is an event being edited. A value in it is JSON text, or "" if it is missing.
type draft struct {
	content
	// original is the event as the variables saw it.
	original content
	// inElement is set while an element of an array stands in for the data.
	inElement bool
	// folded has the parts of the data that are set aside while the pipeline runs.
	folded    splice.Folded
	variables []string
	ctx       context.Context
	// meter decides when the run takes turns. Unlike work, it has no say in the outcome.
	meter *cpu.Meter
	work  int
	// halt is set once no step may go on, optional or not.
	halt error
}

// content is what steps change. Edits replace its slice and strings, so a copy is a snapshot.
type content struct {
	attributes []event.Attribute
	data       event.Data
}

func newDraft(ctx context.Context, e event.Event, meter *cpu.Meter) *draft {
	const usual = 8
	original := content{slices.AppendSeq(make([]event.Attribute, 0, usual), e.Attributes()), e.Data()}
	return &draft{ctx: ctx, meter: meter, content: original, original: original}
}

// spend counts bytes that are about to be gone over, and may be copied.
func (d *draft) spend(bytes int) error {
	// Each step drops the copies of the one before it, so that a small room will do.
	d.meter.Held = min(d.meter.Held+min(bytes, maxWork), cpu.SmallMemory)
	return d.count(bytes)
}

// count is spend for work that allocates nothing.
func (d *draft) count(work int) error {
	if d.halt != nil {
		return d.halt
	}
	d.work += min(work, maxWork+1)
	if d.work > maxWork {
		d.halt = errWork
	} else {
		d.halt = d.ctx.Err()
	}
	return d.pace(work)
}

// pace is for work that may have to wait for a turn, but counts toward no limit.
func (d *draft) pace(work int) error {
	if d.halt == nil && !d.meter.Spend(work) {
		d.halt = errStopped
	}
	return d.halt
}

// descend is called before a text is gone over once for each of so many levels.
func (d *draft) descend(text string, levels int) error {
	return d.pace(min(levels, event.MaxDepth) * len(text))
}

func (d *draft) size() int {
	size := len(d.data.Bytes) + d.folded.Size()
	for _, a := range d.attributes {
		size += len(a.Name) + len(a.Value)
	}
	return size
}

func (c *content) index(attribute string) int {
	return slices.IndexFunc(c.attributes, func(a event.Attribute) bool { return a.Name == attribute })
}

func (c *content) attribute(name string) string {
	i := c.index(name)
	switch {
	case i < 0:
		return ""
	case c.attributes[i].Type == event.String:
		return quote(c.attributes[i].Value)
	}
	return c.attributes[i].Value
}

// json returns the data if it is JSON.
func (c *content) json() string {
	if c.data.Kind != event.JSONData {
		return ""
	}
	return jsonscan.Trim(c.data.Bytes)
}

// opaque reports whether there is data other than JSON.
func (c *content) opaque() bool {
	return c.data.Kind == event.TextData || c.data.Kind == event.BinaryData
}

// get returns the value at path. A null is missing.
func (d *draft) get(path eventpath.Path) (string, error) {
	if name, ok := path.Attribute(); ok {
		value := d.attribute(name)
		return value, d.spend(len(value))
	}
	if err := cmp.Or(d.spend(len(d.data.Bytes)), d.descend(d.data.Bytes, len(path.Steps()))); err != nil {
		return "", err
	}
	if d.opaque() && len(path.Steps()) == 0 {
		if !utf8.ValidString(d.data.Bytes) {
			return "", errors.New("the data is binary, not text; jq can read it as .data_base64")
		}
		return quote(d.data.Bytes), nil
	}
	return splice.Get(d.json(), path.Steps()), nil
}

// put sets the value at path, or removes it if the value is "".
func (d *draft) put(path eventpath.Path, value string) error {
	if _, isAttribute := path.Attribute(); !isAttribute && len(path.Steps()) == 0 && d.opaque() {
		// This lets a step remove binary data, which it cannot read.
		d.data.Bytes = ""
	}
	return d.edit(path, func(string) (string, error) { return value, nil })
}

// edit applies change to each value at path. Unlike get, it shows a null as such.
func (d *draft) edit(path eventpath.Path, change splice.Change) error {
	name, isAttribute := path.Attribute()
	if !isAttribute && !d.opaque() {
		return d.editJSON(path.Steps(), change)
	}
	old, err := d.get(path)
	if err != nil {
		return err
	}
	value, err := change(old)
	switch {
	case err != nil || value == old:
		return err
	case isAttribute:
		return d.setAttribute(name, value)
	case len(path.Steps()) > 0:
		return &notJSONError{d.content}
	case value == "":
		d.data = event.Data{}
	case value[0] == '"':
		d.data.Bytes = jsonscan.Unquote(value)
	default:
		d.setData(jsonType, event.Data{Kind: event.JSONData, Bytes: value})
	}
	return nil
}

func (d *draft) editJSON(steps []eventpath.Step, change splice.Change) error {
	if err := cmp.Or(d.spend(2*len(d.data.Bytes)), d.descend(d.data.Bytes, 2*len(steps))); err != nil {
		return err
	}
	old := d.json()
	// A move holds its value twice for a moment. The limit itself is applied when the step ends.
	edited, err := splice.Edit(old, steps, 2*event.MaxSize, func(old string) (string, error) {
		value, err := change(old)
		if err == nil && tooDeep(value, len(steps)) {
			err = errTooDeep
		}
		return value, err
	})
	switch {
	case errors.Is(err, splice.ErrTooLarge):
		return errTooLarge
	case err != nil || edited == old:
		return err
	case edited == "":
		// Vanus does the same, and later steps can then add members.
		edited = "{}"
	}
	if present(old) != "" {
		margin := jsonscan.SkipSpace(d.data.Bytes, 0)
		d.data.Bytes = d.data.Bytes[:margin] + edited + d.data.Bytes[margin+len(old):]
		return nil
	}
	d.data = event.Data{Kind: event.JSONData, Bytes: edited}
	if !strings.Contains(strings.ToLower(d.attribute("datacontenttype")), "json") {
		d.setData(jsonType, d.data)
	}
	return nil
}

// tooDeep reports whether value, put the given number of levels down, passes the limit on nesting.
func tooDeep(value string, levels int) bool {
	room := event.MaxDepth - levels
	return strings.Count(value, "{")+strings.Count(value, "[") > room && jsonscan.Validate(value, room) != nil
}

func (c *content) setData(contentType string, data event.Data) {
	c.data = data
	c.store(event.Attribute{Name: "datacontenttype", Value: contentType})
}

func (c *content) store(a event.Attribute) {
	c.attributes = slices.Clone(c.attributes)
	if i := c.index(a.Name); i >= 0 {
		c.attributes[i] = a
	} else {
		c.attributes = append(c.attributes, a)
	}
}

func (d *draft) setAttribute(name, value string) error {
	if present(value) == "" {
		d.attributes = slices.DeleteFunc(slices.Clone(d.attributes), func(a event.Attribute) bool { return a.Name == name })
	} else {
		a, err := asAttribute(name, value)
		if err != nil {
			return err
		}
		d.store(a)
	}
	if err := d.spend(d.size() - d.folded.Size() + len(d.attributes)*stepCost); err != nil {
		return err
	}
	// Checking now names the step at fault. Only the content type has a say in what the data is.
	if name != "datacontenttype" {
		_, err := event.New(d.attributes, event.Data{})
		return invalidResult(err)
	}
	e, err := event.New(d.attributes, d.data)
	d.data = e.Data()
	return invalidResult(err)
}

// stringAttributes are those that CloudEvents defines. The first four are required.
var stringAttributes = []string{"specversion", "id", "source", "type", "subject", "time", "datacontenttype", "dataschema"}

func required(attribute string) bool { return slices.Contains(stringAttributes[:4], attribute) }

// asAttribute keeps a value's type where CloudEvents has it, and otherwise takes its text.
func asAttribute(name, value string) (event.Attribute, error) {
	a := event.Attribute{Name: name, Value: textOf(value)}
	switch kind := eventpath.FromJSON(value).Kind; {
	case kind == eventpath.Object || kind == eventpath.Array:
		return a, fmt.Errorf("the attribute %s cannot hold %s; put it in the data", name, jsonscan.Describe(value))
	case slices.Contains(stringAttributes, name):
	case kind == eventpath.Bool:
		a.Type = event.Boolean
	case kind == eventpath.Number:
		if n, err := strconv.ParseInt(value, 10, 32); err == nil {
			a.Value, a.Type = strconv.FormatInt(n, 10), event.Integer
		}
	}
	return a, nil
}

// present turns a null into a missing value.
func present(value string) string {
	if value == "null" {
		return ""
	}
	return value
}

func quote(text string) string {
	return string(jsonscan.AppendString(make([]byte, 0, len(text)+2), text))
}

// textOf returns a string's text, and any other value as it is written.
func textOf(value string) string {
	if strings.HasPrefix(value, `"`) {
		return jsonscan.Unquote(value)
	}
	return value
}
