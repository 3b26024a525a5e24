package event

import (
	"iter"
	"net/http"
	"strings"
)

func encodeHeader(s string) string {
	const hex = "0123456789ABCDEF"
	needsEscape := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '%' }
	if !strings.ContainsFunc(s, needsEscape) {
		return s
	}
	encoded := make([]byte, 0, len(s)+16)
	for _, c := range []byte(s) {
		if needsEscape(rune(c)) {
			encoded = append(encoded, '%', hex[c>>4], hex[c&15])
		} else {
			encoded = append(encoded, c)
		}
	}
	return view(encoded)
}

// BinaryHeaders yields the headers of the event in binary mode, with their names
// in the canonical form of net/http: a percent-encoded Ce- header for each
// attribute, and Content-Type. JSON or text data with no datacontenttype gets
// the one that the JSON format implied.
func (e Event) BinaryHeaders() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		contentType := ""
		switch e.Data().Kind {
		case JSONData:
			contentType = "application/json"
		case TextData:
			contentType = "text/plain; charset=utf-8"
		}
		for a := range e.Attributes() {
			if a.Name == "datacontenttype" {
				contentType = a.Value
			} else if !yield(headerKey(a.Name), encodeHeader(a.Value)) {
				return
			}
		}
		if contentType != "" {
			yield("Content-Type", contentType)
		}
	}
}

func headerKey(name string) string {
	switch name {
	case "specversion":
		return "Ce-Specversion"
	case "id":
		return "Ce-Id"
	case "source":
		return "Ce-Source"
	case "type":
		return "Ce-Type"
	}
	return http.CanonicalHeaderKey(headerPrefix + name)
}

// BinaryBody returns the body of the event in binary mode: the bytes of its data.
func (e Event) BinaryBody() string {
	data := e.Data()
	if data.Kind == JSONData && data.Bytes == "null" {
		// Only JSON can say null; under another content type there is no body.
		if contentType := e.text("datacontenttype"); contentType != "" && kindOf(contentType) != JSONData {
			return ""
		}
	}
	return data.Bytes
}
