package event

import (
	"encoding/base64"
	"slices"
	"strings"
	"unsafe"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/textfile"
)

// view reads b as a string without copying it. Nothing that outlives the call
// which was given b may point into the result.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// jsonText returns JSON as UTF-8, without its byte-order mark. The error is an *InputError.
func jsonText(content string) (string, error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return "", &InputError{Detail: err.Error()}
	}
	return text, nil
}

// Parse reads one event in the JSON format. A byte-order mark is skipped, a
// missing specversion means 1.0, version 0.3 is converted, names are folded to
// lower case, a null attribute is absent, and of repeated members the first
// counts. Names that differ only in case must agree in their values. The
// argument is not retained. The error is an *InputError.
func Parse(json []byte) (Event, error) { return parseOne(json, MaxSize) }

func parseOne(body []byte, maxSize int) (Event, error) {
	s, err := jsonText(view(body))
	if err != nil {
		return Event{}, err
	}
	e, end, err := parseAt(s, jsonscan.SkipSpace(s, 0), maxSize)
	end = jsonscan.SkipSpace(s, end)
	if err == nil && end < len(s) {
		return Event{}, notJSON(jsonscan.Expected(s, end, "only one event (send several as a batch)"), "", "the event", s)
	}
	return e, err
}

// A member is a decoded key and the checked JSON text of its value.
type member struct{ key, value string }

// parseAt reads the event at s[i] and returns the offset past it. When the
// text is sound JSON but no event, the offset comes along with the error.
func parseAt(s string, i, maxSize int) (Event, int, error) {
	var room [12]member
	members, end, err := readMembers(room[:0], s, i)
	if err != nil {
		return Event{}, 0, notJSON(err, "", "the event", s)
	}
	var d draft
	if err := d.setMembers(members); err != nil {
		return Event{}, end, err
	}
	e, err := d.event(maxSize)
	return e, end, err
}

func readMembers(members []member, s string, i int) ([]member, int, error) {
	if !hasAt(s, i, '{') {
		return nil, 0, notAnObject(s, i)
	}
	i = jsonscan.SkipSpace(s, i+1)
	if hasAt(s, i, '}') {
		return members, i + 1, nil
	}
	for {
		keyEnd, err := jsonscan.String(s, i)
		if err != nil {
			return nil, 0, err
		}
		colon := jsonscan.SkipSpace(s, keyEnd)
		if !hasAt(s, colon, ':') {
			return nil, 0, jsonscan.Expected(s, colon, `":" after the key`)
		}
		start := jsonscan.SkipSpace(s, colon+1)
		end, err := jsonscan.Value(s, start, MaxDepth)
		if err != nil {
			return nil, 0, err
		}
		if len(members) > maxAttributes {
			return nil, 0, errTooManyAttributes()
		}
		members = append(members, member{jsonscan.Unquote(s[i:keyEnd]), s[start:end]})
		i = jsonscan.SkipSpace(s, end)
		switch {
		case hasAt(s, i, '}'):
			return members, i + 1, nil
		case !hasAt(s, i, ','):
			return nil, 0, jsonscan.Expected(s, i, `"," or "}"`)
		}
		i = jsonscan.SkipSpace(s, i+1)
	}
}

func notAnObject(s string, i int) error {
	const want = `a JSON object such as {"id": "1", "source": "/shop", "type": "order.paid"}`
	switch {
	case hasAt(s, i, '['):
		return &InputError{Detail: "an event is " + want + ", not an array; send an array of events as application/cloudevents-batch+json"}
	case strings.HasPrefix(s, "\x1F\x8B"):
		return &InputError{Detail: "the event is compressed; decompress it, or send it with Content-Encoding: gzip"}
	case strings.HasPrefix(s[i:], `"{`) || strings.HasPrefix(s[i:], `"[`):
		return &InputError{Detail: "the event is a string that holds JSON, so it was encoded twice; encode it once, as " + want}
	}
	if end, err := jsonscan.Value(s, i, MaxDepth); err == nil && (end == len(s) || strings.ContainsRune(",]\r\n", rune(s[end]))) {
		return &InputError{Detail: "an event is " + want + ", not " + clip(s[i:end])}
	}
	return jsonscan.Expected(s, i, want)
}

func hasAt(s string, i int, c byte) bool { return i < len(s) && s[i] == c }

func (d *draft) setMembers(members []member) error {
	var data, encoded string
	for i, m := range members {
		agrees := true
		var err error
		switch {
		case slices.ContainsFunc(members[:i], func(earlier member) bool { return earlier.key == m.key }):
		case strings.EqualFold(m.key, "data"):
			data, agrees = mergeJSON(data, m.value)
		case m.value == "null":
		case strings.EqualFold(m.key, "data_base64"):
			encoded, agrees = mergeJSON(encoded, m.value)
		default:
			agrees, err = d.mergeMember(m)
		}
		if err != nil {
			return err
		}
		if !agrees {
			return errConflict(members[:i], m)
		}
	}
	if data != "" {
		d.data, d.member = Data{Kind: JSONData, Bytes: data}, true
	}
	switch {
	case encoded == "":
		return nil
	case d.member && d.data.Bytes != "null":
		// A null beside data_base64 is only a serialiser writing out an unset field.
		return invalid("data_base64", "the event has both data and data_base64; keep one")
	case encoded[0] != '"':
		return invalid("data_base64", "data_base64 must be a string of Base64; put JSON in data instead")
	}
	return d.setBase64("data_base64", jsonscan.Unquote(encoded))
}

// mergeJSON returns the one value of two members whose names fold together, and whether they agree. The earlier one
// is "" if there was none.
func mergeJSON(earlier, later string) (value string, agrees bool) {
	if earlier == "" || earlier == "null" {
		return later, true
	}
	return earlier, later == "null" || later == earlier
}

func errConflict(earlier []member, m member) error {
	other := earlier[slices.IndexFunc(earlier, func(e member) bool { return strings.EqualFold(e.key, m.key) && e.value != "null" })]
	return invalid(m.key, "%q and %q name the same attribute, because case is ignored, and their values differ; keep one", clip(other.key), clip(m.key))
}

func (d *draft) mergeMember(m member) (agrees bool, err error) {
	name, err := attributeName(m.key)
	if err != nil {
		return false, err
	}
	a := Attribute{Name: name, Value: m.value, Type: Integer}
	switch m.value[0] {
	case '"':
		text, exact := jsonscan.UnquoteExact(m.value)
		if !exact {
			return false, invalid(name, "attribute %q holds half of a surrogate pair; send the whole character", name)
		}
		a.Value, a.Type = text, String
	case 't', 'f':
		a.Type = Boolean
	case '{', '[':
		return false, invalid(m.key, "attribute %q is an object or an array, but an attribute holds a string, a whole number or a Boolean; move it into the data", m.key)
	}
	return d.merge(a)
}

// AppendJSON appends the event in the JSON format. JSON data is copied as it
// came, so the result has line breaks if the data has.
func (e Event) AppendJSON(dst []byte) []byte {
	dst = append(slices.Grow(dst, len(e.record)+64), '{')
	separator := `"`
	for a := range e.Attributes() {
		dst = append(append(append(dst, separator...), a.Name...), `":`...)
		if separator = `,"`; a.Type == String {
			dst = jsonscan.AppendString(dst, a.Value)
		} else {
			dst = append(dst, a.Value...)
		}
	}
	switch data := e.Data(); data.Kind {
	case JSONData:
		dst = append(append(dst, `,"data":`...), data.Bytes...)
	case TextData:
		dst = jsonscan.AppendString(append(dst, `,"data":`...), data.Bytes)
	case BinaryData:
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"data_base64":"`...), []byte(data.Bytes)), '"')
	}
	return append(dst, '}')
}

// MarshalJSON returns the event in the JSON format. Package encoding/json then
// compacts it, data included; AppendJSON keeps every byte.
func (e Event) MarshalJSON() ([]byte, error) {
	if e.record == "" {
		return []byte("null"), nil
	}
	return e.AppendJSON(nil), nil
}

// UnmarshalJSON sets e to the result of Parse. A JSON null leaves e as it is.
func (e *Event) UnmarshalJSON(json []byte) error {
	if string(json) == "null" {
		return nil
	}
	parsed, err := Parse(json)
	if err == nil {
		*e = parsed
	}
	return err
}
