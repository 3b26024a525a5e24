package eventpath

import (
	"errors"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// WhyNoMembers says why every path into e's data is missing, or returns "" if the data is an object or an array. It
// may take a pass over the data, so it is for messages and not for routing.
func WhyNoMembers(e event.Event) string {
	contentType, _ := e.Attribute("datacontenttype")
	return WhyNoMembersIn(e.Data(), contentType.Value)
}

// WhyNoMembersIn is WhyNoMembers for data that is not part of an event yet.
func WhyNoMembersIn(data event.Data, contentType string) string {
	switch {
	case data.Kind == event.NoData:
		return "the event has no data"
	case data.Kind == event.JSONData:
		return describeScalar(jsonscan.Trim(data.Bytes))
	case contentType == "":
		return "the data is not read as JSON, since the event has no datacontenttype, or Content-Type in binary mode" + jsonRemedy(data.Bytes)
	}
	return fmt.Sprintf("the data is not read as JSON, since its datacontenttype is %.80q%s", contentType, jsonRemedy(data.Bytes))
}

func describeScalar(value string) string {
	switch FromJSON(value).Kind {
	case Missing:
		return "the data is null"
	case String:
		return "the data is a JSON string, which is not parsed a second time"
	case Number, Bool:
		return "the data is neither an object nor an array"
	}
	return ""
}

// jsonRemedy says whether a JSON content type is all that a payload lacks, if it looks like an object or an array.
func jsonRemedy(payload string) string {
	if text := jsonscan.Trim(payload); !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return ""
	}
	syntax, broken := errors.AsType[*jsonscan.Error](jsonscan.Validate(payload, event.MaxDepth))
	if !broken {
		return "; send it as application/json"
	}
	line, column := jsonscan.Position(payload, syntax.Offset)
	return fmt.Sprintf("; nor is it valid JSON at line %d, column %d", line, column)
}
