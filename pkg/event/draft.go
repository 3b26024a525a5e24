package event

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// A draft is an event on its way in, from whichever encoding. Its strings may
// point into a caller's buffer, and only the finished record is kept.
type draft struct {
	// Up to len(few) attributes live in the draft itself, and so on the stack.
	few   [12]Attribute
	many  []Attribute
	count int

	data Data
	// member is set when data is the checked JSON text of the format's "data"
	// member, which is a quoted string if the content is not JSON.
	member bool
}

func (d *draft) attributes() []Attribute {
	if d.many != nil {
		return d.many[:d.count]
	}
	return d.few[:d.count]
}

func (d *draft) add(a Attribute) error {
	if d.count == maxAttributes {
		return errTooManyAttributes()
	}
	d.insert(d.count, a)
	return nil
}

func errTooManyAttributes() error {
	return tooLarge("the event has more than the limit of %d attributes; move some into its data", maxAttributes)
}

func (d *draft) insert(i int, a Attribute) {
	if d.count == len(d.few) && d.many == nil {
		d.many = make([]Attribute, maxAttributes+1)
		copy(d.many, d.few[:])
	}
	d.count++
	all := d.attributes()
	copy(all[i+1:], all[i:])
	all[i] = a
}

func (d *draft) index(name string) int {
	return slices.IndexFunc(d.attributes(), func(a Attribute) bool { return a.Name == name })
}

func (d *draft) value(name string) string {
	if i := d.index(name); i >= 0 {
		return d.attributes()[i].Value
	}
	return ""
}

// event checks the draft and makes its record.
func (d *draft) event(maxSize int) (Event, error) {
	if err := d.normalizeVersion(); err != nil {
		return Event{}, err
	}
	if d.count > maxAttributes {
		return Event{}, errTooManyAttributes()
	}
	for _, a := range d.attributes() {
		if err := checkAttribute(a); err != nil {
			return Event{}, err
		}
	}
	if err := d.normalizeTime(); err != nil {
		return Event{}, err
	}
	for _, name := range [...]string{"id", "source", "type"} {
		if d.index(name) < 0 {
			return Event{}, invalid(name, "the event has no %q; every event needs an id, a source and a type", name)
		}
	}
	if err := d.normalizeData(); err != nil {
		return Event{}, err
	}
	size := recordSize(d.attributes(), d.data)
	if size > maxSize {
		return Event{}, tooLarge("the event takes %d bytes, over the limit of %d; send a link to large data instead", size, maxSize)
	}
	return FromRecord(encodeRecord(d.attributes(), d.data, size))
}

func (d *draft) normalizeVersion() error {
	i := d.index("specversion")
	if i < 0 {
		d.insert(0, Attribute{Name: "specversion", Value: "1.0"})
		return nil
	}
	switch version := d.attributes()[i].Value; version {
	case "1.0":
		return nil
	case "0.3":
		d.attributes()[i].Value = "1.0"
		return d.convertFrom03()
	default:
		return invalid("specversion", `specversion %q is not supported; use "1.0" or "0.3"`, clip(version))
	}
}

// convertFrom03 replaces the two attributes that version 1.0 did away with.
func (d *draft) convertFrom03() error {
	all := d.attributes()
	if i := d.index("schemaurl"); i >= 0 && d.index("dataschema") < 0 {
		all[i].Name = "dataschema"
	}
	i := d.index("datacontentencoding")
	if i < 0 {
		return nil
	}
	if !strings.EqualFold(all[i].Value, "base64") {
		return invalid("datacontentencoding", `datacontentencoding %q is not supported; use "base64" or leave it out`, clip(all[i].Value))
	}
	copy(all[i:], all[i+1:])
	d.count--
	switch {
	case d.data.Kind == NoData:
		return nil
	case !d.member:
		return d.setBase64("data", d.data.Bytes)
	case d.data.Bytes[0] == '"':
		return d.setBase64("data", jsonscan.Unquote(d.data.Bytes))
	}
	return invalid("data", "data must be a string, because datacontentencoding is base64")
}

// setBase64 sets the data from Base64 text, whose padding may be left out.
func (d *draft) setBase64(member, text string) error {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return invalid(member, "%s is not Base64 (%v); use the standard alphabet, with + and /", member, err)
	}
	d.data, d.member = Data{Kind: BinaryData, Bytes: view(decoded)}, false
	return nil
}

// normalizeData makes the data's kind agree with datacontenttype.
func (d *draft) normalizeData() error {
	contentType := d.value("datacontenttype")
	declared := kindOf(contentType)
	if contentType == "" {
		declared = d.data.Kind
	}
	switch data := &d.data; {
	case data.Kind == NoData:
		data.Bytes = ""
	case data.Kind == JSONData && data.Bytes == "null", d.member && declared == JSONData:
		// Already checked; and an explicit null is kept under any content type.
	case d.member:
		if data.Bytes[0] != '"' {
			return invalid("data", "data must be a string, because datacontenttype %q is not JSON; send it as text, or declare application/json", clip(contentType))
		}
		text, exact := jsonscan.UnquoteExact(data.Bytes)
		if !exact {
			return invalid("data", "data holds half of a surrogate pair, which is not text; send bytes in data_base64")
		}
		*data = Data{Kind: TextData, Bytes: text}
	case declared == JSONData && data.Bytes == "":
		data.Kind = NoData
	case declared == JSONData:
		text, err := jsonText(data.Bytes)
		if err != nil {
			return err
		}
		*data = Data{Kind: JSONData, Bytes: text}
		if err := jsonscan.Validate(data.Bytes, MaxDepth); err != nil {
			return notJSON(err, "/data", "the data, which its content type declares to be JSON,", data.Bytes)
		}
	case (declared == TextData || data.Kind != BinaryData) && utf8.ValidString(data.Bytes):
		data.Kind = TextData
	default:
		data.Kind = BinaryData
	}
	return nil
}

// mediaType returns a content type without its parameters, in lower case.
func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// kindOf returns the kind of data that a content type declares.
func kindOf(contentType string) DataKind {
	if contentType == "application/json" {
		return JSONData
	}
	top, sub, _ := strings.Cut(mediaType(contentType), "/")
	switch {
	case sub == "json" || strings.HasSuffix(sub, "+json"):
		return JSONData
	case top == "text" || sub == "xml" || strings.HasSuffix(sub, "+xml"):
		return TextData
	}
	return BinaryData
}
