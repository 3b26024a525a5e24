package event

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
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
			if err := d.addHeader(name, unquoteHeader(value)); err != nil {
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

func (d *draft) addHeader(name, encoded string) error {
	value, err := percentDecode(name, encoded)
	if err != nil {
		return err
	}
	switch agrees, err := d.merge(Attribute{Name: name, Value: value}); {
	case agrees:
		return err
	case name == "datacontenttype":
		return invalid(name, "the header ce-datacontenttype contradicts Content-Type; send only Content-Type")
	}
	return invalid(name, "the header ce-%s is given twice with different values; keep one", name)
}

// percentDecode decodes the value of an attribute's header once. If an escape gives what no attribute may hold, the
// error names it, since its sender probably meant no escape.
func percentDecode(name, s string) (string, error) {
	if !strings.Contains(s, "%") {
		return s, nil
	}
	decoded := make([]byte, 0, len(s))
	for rest := s; rest != ""; {
		c, width := firstByte(rest)
		decoded, rest = append(decoded, c), rest[width:]
	}
	offset, r := firstBarred(view(decoded))
	if offset < 0 {
		return view(decoded), nil
	}
	for range offset {
		_, width := firstByte(s)
		s = s[width:]
	}
	_, width := firstByte(s)
	if width == 1 {
		return view(decoded), nil // No escape is at fault, and checkText says what is.
	}
	result := "bytes that are not valid UTF-8"
	if r != utf8.RuneError {
		result = fmt.Sprintf("the control character or noncharacter %U", r)
	}
	return "", invalid(name, "in the header ce-%s, %s is a percent escape, and gives %s; write a percent sign as %%25 and "+
		"other text as percent-encoded UTF-8, or send the event as application/cloudevents+json", name, s[:width], result)
}

// firstByte returns the byte that percent-encoded text starts with, and how much of the text stands for it. A % that
// starts no escape is itself, because the Go SDK sends it raw.
func firstByte(s string) (c byte, width int) {
	if s[0] == '%' && len(s) >= 3 {
		if n, err := strconv.ParseUint(s[1:3], 16, 8); err == nil {
			return byte(n), 3
		}
	}
	return s[0], 1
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
