package source

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/deliverat"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Request is a webhook that has been verified, or a message.
type Request struct {
	// Header has canonical names.
	Header http.Header
	// Body is not retained.
	Body string
	// Subject is that of a NATS message.
	Subject string
	// Time and ID are for an event whose own cannot be found. An empty ID is made up.
	Time time.Time
	ID   string
}

// A Result is what a request comes to.
type Result struct {
	Events []event.Event
	// Handshake says that the request only tests the URL, and has to get the Answer.
	Handshake bool
	Answer    string
	// Fallback, unless it is empty, says what part of the settings did not fit the request.
	Fallback string
}

// Convert makes the events of a request. It refuses a webhook only for its size. The error is an *event.InputError.
func (s *Source) Convert(r Request) (result Result, err error) {
	for _, p := range s.preset.payloads(r.Header.Get("Content-Type"), r.Body) {
		c := conversion{source: s, request: r, payload: p}
		result, err = c.run()
		if pointer := pointerOf(err); pointer != "/data" && pointer != "/datacontenttype" {
			break
		}
	}
	return result, err
}

func pointerOf(err error) string {
	if input, ok := errors.AsType[*event.InputError](err); ok {
		return input.Pointer
	}
	return ""
}

// A conversion makes the events of one request, for one way to read its body.
type conversion struct {
	source  *Source
	request Request
	payload payload
	// row is the adapter's for this request.
	row mapping
	// data is the JSON of the event in the making. With a split it is the element of the given index, and else that is -1.
	data  string
	index int
	// shared holds the values that all the events of a split have in common, so that the body is searched once for each.
	shared   map[path]string
	fallback string
}

func (c *conversion) run() (Result, error) {
	preset := c.source.preset
	if preset.handshake != nil {
		if answer, ok := preset.handshake(c.payload.json()); ok {
			return Result{Handshake: true, Answer: answer}, nil
		}
	}
	if preset.adapter != nil {
		kind, _ := preset.selector.render(c.value)
		c.row = preset.adapter[kind]
	}
	if c.source.split != nil {
		array := c.source.split.in(c.payload.json())
		if array.IsArray() && jsonscan.Validate(c.payload.json(), event.MaxDepth) == nil {
			return c.split(array)
		}
		c.fallback = fmt.Sprintf("split: there is no array at %s, so the whole body became one event", c.source.split.written)
	}
	c.data, c.index = c.payload.json(), -1
	ev, err := c.event(c.payload)
	if err != nil {
		return Result{}, err
	}
	return Result{Events: []event.Event{ev}, Fallback: c.fallback}, nil
}

func (c *conversion) split(array gjson.Result) (Result, error) {
	c.shared = map[path]string{}
	var events []event.Event
	size := 0
	for element := range jsonscan.Elements(array.Raw) {
		c.data, c.index = element, len(events)
		ev, err := c.event(jsonPayload(element))
		if err != nil {
			return Result{}, err
		}
		events, size = append(events, ev), size+len(ev.Record())
		if len(events) > event.MaxBatchEvents || size > event.MaxRequestSize {
			return Result{}, &event.InputError{TooLarge: true, Detail: fmt.Sprintf(
				"split gives more than the limit of %d events, or of %d MiB; have the sender send fewer at once", event.MaxBatchEvents, event.MaxRequestSize>>20)}
		}
	}
	return Result{Events: events, Fallback: c.fallback}, nil
}

// A choice goes through the alternatives for an attribute: the user's template, the adapter's, the preset's, and last
// the default.
type choice struct {
	name string
	// value is empty if no alternative is left. next is the number of the first one that has not been tried.
	value string
	next  int
	// flaw says why the user's template was passed over, if it was.
	flaw string
}

// event leaves it to newEvent to say which value is not valid, and then takes that attribute's next alternative.
func (c *conversion) event(p payload) (event.Event, error) {
	choices := make([]choice, 0, len(presetAttributes)+maxAttributes)
	for _, names := range [][]string{presetAttributes[:], c.source.extensions} {
		for _, name := range names {
			choices = append(choices, c.advance(choice{name: name}))
		}
	}
	for {
		attributes := make([]event.Attribute, 0, len(presetAttributes)+maxAttributes+1)
		for _, chosen := range choices {
			if chosen.value != "" {
				attributes = append(attributes, event.Attribute{Name: chosen.name, Value: chosen.value})
			}
		}
		if p.contentType != "" {
			attributes = append(attributes, event.Attribute{Name: "datacontenttype", Value: p.contentType})
		}
		ev, err := newEvent(attributes, p.data)
		if err == nil {
			for _, chosen := range choices {
				c.fallback = cmp.Or(c.fallback, chosen.flaw)
			}
			return ev, nil
		}
		if err := c.replaceInvalid(choices, err); err != nil {
			return ev, err
		}
	}
}

// newEvent also checks deliverat, which is any extension to event.New, and for which the bus would refuse the event.
func newEvent(attributes []event.Attribute, data event.Data) (event.Event, error) {
	e, err := event.New(attributes, data)
	if err != nil {
		return e, err
	}
	if _, problem := deliverat.Of(e); problem != nil {
		return event.Event{}, problem
	}
	return e, nil
}

// replaceInvalid moves on the choice that an error is about. It returns an error if there is no more to try.
func (c *conversion) replaceInvalid(choices []choice, cause error) error {
	for i, chosen := range choices {
		if pointerOf(cause) != "/"+chosen.name || chosen.value == "" {
			continue
		}
		if _, own := c.source.own[chosen.name]; own && chosen.next == 1 {
			chosen.flaw = "attributes" + strings.Replace(cause.Error(), "/", ".", 1)
		}
		choices[i] = c.advance(chosen)
		return nil
	}
	return cause
}

// advance returns the choice at its next alternative that has a value.
func (c *conversion) advance(chosen choice) choice {
	own, hasOwn := c.source.own[chosen.name]
	row, common := c.row.of(chosen.name), c.source.preset.attributes.of(chosen.name)
	for chosen.value = ""; chosen.value == "" && chosen.next <= 1+len(row)+len(common); chosen.next++ {
		var t template
		var missing *path
		switch i := chosen.next - 1; {
		case i < 0 && !hasOwn:
			continue
		case i < 0:
			t = own
		case i < len(row):
			t = row[i]
		case i < len(row)+len(common):
			t = common[i-len(row)]
		default:
			t = template{literals: []string{c.defaultOf(chosen.name)}}
		}
		chosen.value, missing = t.render(c.value)
		if missing != nil && chosen.next == 0 {
			chosen.flaw = fmt.Sprintf("attributes.%s: there is no text, number or Boolean of up to %d bytes at %s", chosen.name, maxValue, missing.written)
		}
		chosen.value = c.finish(chosen.name, chosen.value, t)
	}
	return chosen
}

func (c *conversion) defaultOf(attribute string) string {
	switch attribute {
	case "id":
		if c.request.ID == "" {
			c.request.ID = strings.ToLower(rand.Text())
		}
		return c.request.ID
	case "source":
		return "/sources/" + c.source.name
	case "time":
		return c.request.Time.UTC().Format(time.RFC3339Nano)
	}
	return ""
}

func (c *conversion) finish(attribute, value string, from template) string {
	switch {
	case value == "":
	case attribute == "time":
		return fromUnixTime(value)
	case attribute == "id" && c.index >= 0 && !from.readsData():
		// The events of a split would otherwise share an id, and be taken for duplicates.
		return value + "-" + strconv.Itoa(c.index)
	}
	return value
}

// fromUnixTime writes a count of seconds or milliseconds since 1970 as RFC 3339, and leaves other text as it is.
func fromUnixTime(text string) string {
	// So many seconds would be in the year 5138, and so many milliseconds were in 1973.
	const leastMilliseconds = 100_000_000_000
	if strings.Trim(text, "0123456789") != "" {
		return text
	}
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return text
	case n < leastMilliseconds:
		n *= 1000
	}
	return time.UnixMilli(n).UTC().Format(time.RFC3339Nano)
}

func (c *conversion) value(p path) string {
	switch p.root {
	case headersRoot:
		return c.request.Header.Get(p.query)
	case subjectRoot:
		return c.request.Subject
	case dataRoot:
		return textOf(p.in(c.data))
	}
	text, known := c.shared[p]
	if !known {
		text = textOf(p.in(c.payload.json()))
	}
	if !known && c.shared != nil {
		c.shared[p] = text
	}
	return text
}
