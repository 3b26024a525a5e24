package event

import (
	"iter"
	"mime"
	"net/http"
	"strings"
	"unicode"

	"github.com/eventbus/eventbus/internal/percent"
)

// encodeHeaderIfNeeded encodes a value with a space at either end, which HTTP
// would strip. Ingest lets no control character through, but a record is not
// checked again, and a line break would start another header.
func encodeHeaderIfNeeded(s string) string {
	if strings.HasPrefix(s, " ") || strings.HasSuffix(s, " ") || strings.ContainsFunc(s, unicode.IsControl) {
		return percent.Header(s)
	}
	return s
}

// BinaryHeaders yields the headers of the event in binary mode, with their names
// in the canonical form of net/http: a percent-encoded Ce- header for each
// attribute, and Content-Type. JSON or text data with no datacontenttype gets
// the one that the JSON format implied, and a charset that would misread it is
// replaced by utf-8.
//
// A receiver takes a content type that begins with application/cloudevents for
// structured or batch mode, so such an event should not be sent in binary mode.
func (e Event) BinaryHeaders() iter.Seq2[string, string] { return e.binaryHeaders(percent.Header) }

// UnencodedBinaryHeaders is BinaryHeaders for a receiver that does not
// percent-decode. It encodes only a value that a header cannot hold as it is.
func (e Event) UnencodedBinaryHeaders() iter.Seq2[string, string] {
	return e.binaryHeaders(encodeHeaderIfNeeded)
}

func (e Event) binaryHeaders(encode func(string) string) iter.Seq2[string, string] {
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
				contentType = withTrueCharset(a.Value, e.Data())
			} else if !yield(headerKey(a.Name), encode(a.Value)) {
				return
			}
		}
		if contentType != "" {
			yield("Content-Type", contentType)
		}
	}
}

// withTrueCharset corrects the charset of JSON and text, which are held in UTF-8
// whatever their label says. Changing the label, and not the bytes, loses no
// character that the other charset lacks.
func withTrueCharset(contentType string, data Data) string {
	_, parameters, _ := strings.Cut(contentType, ";")
	if data.Kind != JSONData && data.Kind != TextData || parameters == "" || strings.EqualFold(strings.TrimSpace(parameters), "charset=utf-8") {
		return contentType
	}
	media, values, err := mime.ParseMediaType(contentType)
	if err != nil || !misreads(strings.ToLower(values["charset"]), data.Bytes) {
		return contentType // A receiver finds no charset in what cannot be parsed.
	}
	values["charset"] = "utf-8"
	return mime.FormatMediaType(media, values)
}

// misreads reports whether a charset would make other characters of text in UTF-8.
func misreads(charset, text string) bool {
	switch {
	case charset == "" || charset == "utf-8":
		return false
	case strings.HasPrefix(charset, "utf-16") || strings.HasPrefix(charset, "utf-32"):
		// Bytes that really are in these can pass for UTF-8 at ingest. Their high bytes show as control characters.
		return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' })
	}
	return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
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
