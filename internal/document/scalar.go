package document

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// A place says what is wanted at some point of an event or a subscription. YAML alone cannot tell whether an unquoted
// 1.10 is a number or a version, but its place can. The elements of a list share the list's place.
type place uint8

const (
	anything     place = iota // event data and the like: what JSON would call a number or Boolean is one
	text                      // every scalar keeps its spelling
	extension                 // an attribute that may be text, a Boolean or a 32-bit integer
	settings                  // delivery: numbers in any of YAML's decimal spellings
	resource                  // the top: an event or a subscription
	cloudEvent                // the top, known to be an event
	subscription              // the top, known to be a subscription or another resource
	transformer
	protocolSettings // text, but for its one Boolean
	filter           // text, but for a pattern, which tells numbers from strings
)

// resolve tells an event from a resource. Of those only a declared type has a field named type, and no event has an
// object for an attribute.
func (p place) resolve(members []member) place {
	switch {
	case p != resource:
		return p
	case slices.ContainsFunc(members, func(m member) bool { return m.name == "schema" && m.value.Kind == yaml.MappingNode }):
	case slices.ContainsFunc(members, func(m member) bool { return m.name == "type" || m.name == "specversion" }):
		return cloudEvent
	}
	return subscription
}

// member returns the place of a member of the mapping at p.
func (p place) member(name string) place {
	switch p {
	case cloudEvent:
		switch strings.ToLower(name) {
		case "data":
			return anything
		case "id", "source", "specversion", "type", "subject", "time", "datacontenttype", "dataschema", "data_base64":
			return text
		}
		return extension
	case subscription:
		switch name {
		case "id", "name", "bus", "source", "types", "sink", "protocol", "sinkcredential", "signingsecrets", "reply", "start":
			return text
		case "description", "labels", "tenant":
			return text
		case "secrets", "verify", "attributes", "stream", "subject", "credential": // of sources
			return text
		case "protocolsettings":
			return protocolSettings
		case "filters", "filter":
			return filter
		case "delivery":
			return settings
		case "transformer":
			return transformer
		case "event": // of a dry run
			return cloudEvent
		}
		return anything
	case filter:
		switch name {
		case "all", "any", "not":
			return filter
		case "pattern":
			return anything
		}
		return text
	case protocolSettings:
		if name == "jetstream" {
			return anything
		}
		return text
	case transformer:
		if name == "jq" || name == "define" {
			return text
		}
		return anything
	case settings:
		if name == "orderby" {
			return text
		}
	}
	return p
}

var (
	jsonNumber   = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	bareFraction = regexp.MustCompile(`^-?\.[0-9]+$`)
)

func isQuoted(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return n.ShortTag() == "!!str"
	}
	return n.Style != 0
}

// appendScalar never guesses: what YAML 1.1 would make an octal number, a Boolean or a date (007, no, 2024-05-01) is text.
func appendScalar(dst []byte, n *yaml.Node, at place) []byte {
	if !isQuoted(n) {
		if literal, ok := jsonLiteral(n.Value, at); ok {
			return append(dst, literal...)
		}
	}
	return jsonscan.AppendString(dst, n.Value)
}

func jsonLiteral(value string, at place) (literal string, ok bool) {
	if at == filter {
		at = text
	}
	switch value {
	case "", "~", "null", "Null", "NULL":
		return "null", true
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return strings.ToLower(value), at != text
	}
	switch at {
	case text:
		return "", false
	case extension:
		n, err := strconv.ParseInt(value, 10, 32)
		return value, err == nil && strconv.FormatInt(n, 10) == value
	case settings:
		value = strings.ReplaceAll(strings.TrimPrefix(value, "+"), "_", "")
	}
	if bareFraction.MatchString(value) {
		return strings.Replace(value, ".", "0.", 1), true
	}
	return value, jsonNumber.MatchString(value)
}
