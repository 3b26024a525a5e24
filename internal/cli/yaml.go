package cli

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

var (
	// plainText is a narrow part of what YAML reads as text without quotes.
	plainText = regexp.MustCompile(`^([A-Za-z/$]|[0-9]+[hms])([\w./$@%&=<>'()*+?~-]|[: ][\w./$%=<>'(-])*$`)
	// yamlWords are read as Booleans or null, by some readers at least.
	yamlWords = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n)$`)
)

// appendYAML appends a JSON object or array in YAML's block style. A YAML library would not do: it
// leaves bidirectional controls as they are, and what is printed here must read back the same once they are escaped.
func appendYAML(dst []byte, value, indent string) []byte {
	entry := func(lead, value string) {
		// What follows the dash of a list is on its line.
		if !strings.HasSuffix(string(dst[max(len(dst)-2, 0):]), "- ") {
			dst = append(dst, indent...)
		}
		switch dst = append(dst, lead...); {
		case value[0] == '"':
			dst = append(dst, " "+yamlText(jsonscan.Unquote(value))+"\n"...)
		case value == "{}" || !strings.ContainsAny(value, `{"`):
			dst = append(dst, " "+strings.ReplaceAll(value, ",", ", ")+"\n"...)
		case lead == "-":
			dst = appendYAML(append(dst, ' '), value, indent+"  ")
		default:
			dst = appendYAML(append(dst, '\n'), value, indent+"  ")
		}
	}
	for key, member := range jsonscan.Members(value) {
		entry(yamlText(key)+":", member)
	}
	for element := range jsonscan.Elements(value) {
		entry("-", element)
	}
	return dst
}

// yamlText quotes text if it must. Go's escapes are a subset of YAML's.
func yamlText(text string) string {
	if plainText.MatchString(text) && !yamlWords.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

var versionLine = regexp.MustCompile(`(?m)^version: \d+$`)

// printDocument prints a resource as the YAML document with that index. It explains the version, which can be high for
// a resource that was never edited.
func (p *program) printDocument(object json.RawMessage, index int) {
	if index > 0 {
		p.out.Line("---")
	}
	text := string(appendYAML(nil, string(object), ""))
	p.out.Block("", versionLine.ReplaceAllString(text, "$0 # a revision of the whole catalog, not a count of edits"))
}
