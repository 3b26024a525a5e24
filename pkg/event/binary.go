package event

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const headerPrefix = "ce-"

func isAttributeHeader(key string) bool {
	return len(key) >= len(headerPrefix) && key[2] == '-' && strings.EqualFold(key[:2], "ce")
}

func hasAttributeHeader(header http.Header) bool {
	for key := range header {
		if isAttributeHeader(key) {
			return true
		}
	}
	return false
}

func readBinary(header http.Header, contentType, body string, maxSize int) (Event, error) {
	var d draft
	if contentType != "" {
		d.insert(0, Attribute{Name: "datacontenttype", Value: contentType})
	}
	for key, values := range header {
		if !isAttributeHeader(key) {
			continue
		}
		name, err := headerName(key)
		if err != nil {
			return Event{}, err
		}
		for _, value := range values {
			if err := d.addHeader(name, decodeHeader(value)); err != nil {
				return Event{}, err
			}
		}
	}
	// Headers have no order, so give equal requests equal records.
	slices.SortFunc(d.attributes(), func(a, b Attribute) int {
		return cmp.Or(cmp.Compare(rank(a.Name), rank(b.Name)), strings.Compare(a.Name, b.Name))
	})
	if body != "" {
		d.data = Data{Kind: BinaryData, Bytes: body}
	}
	return d.event(maxSize)
}

// headerName returns the attribute that a ce- header carries. The common ones
// are spelled out to spare the allocation that folding their case takes.
func headerName(key string) (string, error) {
	switch key {
	case "Ce-Specversion":
		return "specversion", nil
	case "Ce-Id":
		return "id", nil
	case "Ce-Source":
		return "source", nil
	case "Ce-Type":
		return "type", nil
	}
	return attributeName(strings.ToLower(key[len(headerPrefix):]))
}

func rank(name string) int {
	order := [...]string{"specversion", "id", "source", "type"}
	if i := slices.Index(order[:], name); i >= 0 {
		return i
	}
	return len(order)
}

func (d *draft) addHeader(name, value string) error {
	switch {
	case d.index(name) < 0:
		return d.add(Attribute{Name: name, Value: value})
	case d.value(name) == value:
		return nil
	case name == "datacontenttype":
		return invalid(name, "the header ce-datacontenttype contradicts Content-Type; send only Content-Type")
	}
	return invalid(name, "the header ce-%s is given twice with different values; keep one", name)
}

// decodeHeader unquotes a value and percent-decodes it once. A % that starts no
// escape is kept, because the Go SDK sends it raw.
func decodeHeader(s string) string {
	s = unquoteHeader(s)
	if !strings.Contains(s, "%") {
		return s
	}
	decoded := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		decoded = append(decoded, c)
	}
	return view(decoded)
}

// unquoteHeader decodes s if the whole of it is one HTTP quoted-string.
func unquoteHeader(s string) string {
	if !strings.HasPrefix(s, `"`) {
		return s
	}
	text := make([]byte, 0, len(s))
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			if i == len(s)-1 {
				return view(text)
			}
			break
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		text = append(text, s[i])
	}
	return s
}
