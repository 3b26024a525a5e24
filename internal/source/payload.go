package source

import (
	"encoding/json"
	"mime"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// A payload is a body as an event's data.
type payload struct {
	contentType string
	data        event.Data
}

func jsonPayload(text string) payload {
	return payload{jsonType, event.Data{Kind: event.JSONData, Bytes: text}}
}

// json returns "" if the payload is not JSON. It may still turn out not to be valid.
func (p payload) json() string {
	if p.data.Kind == event.JSONData {
		return p.data.Bytes
	}
	return ""
}

// payloads returns the ways to read a body, the best first. The last fits any bytes, so no body is refused for its form.
func (p *preset) payloads(contentType, body string) []payload {
	if body == "" {
		return []payload{{}}
	}
	ways := make([]payload, 0, 3)
	// A bad parameter does not keep the media type from being read, and the rest comes to "".
	media, _, _ := mime.ParseMediaType(contentType)
	// Senders often declare JSON as text, and curl declares it as a form.
	if looksLikeJSON(body) {
		ways = append(ways, jsonPayload(body))
	} else if text, err := textfile.Decode(body); err == nil && (media == jsonType || looksLikeJSON(text)) {
		ways = append(ways, jsonPayload(text))
	} else if media == formType {
		ways = append(ways, p.formPayloads(body)...)
	}
	raw := event.Data{Kind: event.BinaryData, Bytes: body}
	if contentType != "" {
		ways = append(ways, payload{contentType, raw})
	}
	// An event keeps as bytes what is declared as text and is not UTF-8.
	return append(ways, payload{"text/plain", raw})
}

func looksLikeJSON(text string) bool {
	start := text[jsonscan.SkipSpace(text, 0):]
	return strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")
}

// formPayloads returns none for a form that JSON could not hold whole.
func (p *preset) formPayloads(body string) (ways []payload) {
	form, err := url.ParseQuery(body)
	if err != nil {
		return nil
	}
	if p.payloadField && looksLikeJSON(form.Get("payload")) {
		ways = append(ways, jsonPayload(form.Get("payload")))
	}
	fields := make(map[string]formField, len(form))
	for name, values := range form {
		if !utf8.ValidString(name + strings.Join(values, " ")) {
			return ways
		}
		fields[name] = values
	}
	return append(ways, jsonPayload(string(codec.JSON(fields))))
}

// A formField is a string in JSON, or an array of them if its name is repeated.
type formField []string

func (f formField) MarshalJSON() ([]byte, error) {
	if len(f) == 1 {
		return jsonscan.AppendString(nil, f[0]), nil
	}
	return json.Marshal([]string(f))
}
