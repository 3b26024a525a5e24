package cli

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/strictjson"
)

// likeFlag reads a member as the value of a flag is read, whether or not the file has it in quotes.
func likeFlag(set func(text string) error) strictjson.Reader {
	return func(v strictjson.Value) {
		if kind := v.Kind(); kind == strictjson.AnObject || kind == strictjson.AList {
			v.Refuse("expected a single value, not %s", kind)
		} else if err := set(gjson.Parse(v.Raw()).String()); err != nil {
			v.Refuse("%v", err)
		}
	}
}

// withoutMembers returns an object that lacks the members of those names.
func withoutMembers(object []byte, names ...string) []byte {
	var kept []string
	for item := range jsonscan.Items(string(object)) {
		if !slices.Contains(names, item.Key) {
			kept = append(kept, string(object[item.Start:item.End]))
		}
	}
	return []byte("{" + strings.Join(kept, ",") + "}")
}

// withFirstMember returns an object that has a member with this text in front of the others.
func withFirstMember(object []byte, name, text string) []byte {
	member := jsonscan.AppendString(append(jsonscan.AppendString([]byte("{"), name), ':'), text)
	rest := jsonscan.Trim(string(object[1:]))
	if rest != "}" {
		member = append(member, ',')
	}
	return append(member, rest...)
}
