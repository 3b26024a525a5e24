package eventtype

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// The limits on a schema's text.
const (
	// maxSchemaSize, in bytes, lets a schema fit in one stored record.
	maxSchemaSize = 256 << 10
	// maxSchemaDepth bounds the library's stack.
	maxSchemaDepth = 64
	// The library's compiler takes time with the square of the subschemas, each of which is an object or a Boolean. So
	// does its search for repeats with the values of an enum.
	maxSubschemas, maxValues = 4000, 20_000
	// maxPointerLength is in bytes. The library keeps the whole pointer to each subschema, several times over.
	maxPointerLength = 1024
)

// A document is the JSON of a schema, which is within the limits.
type document struct {
	root               any
	values, subschemas int
	// links has the members that may name another schema.
	links []link
	// patternNames has the pointer of each member of a patternProperties, by its name.
	patternNames map[string]string
}

// A link is a member such as $ref, with its text.
type link struct{ pointer, keyword, target string }

var linkKeywords = []string{"$schema", "$ref", "$dynamicRef", "$recursiveRef"}

func readDocument(text string) (*document, *event.InputError) {
	text = jsonscan.Trim(text)
	if len(text) > maxSchemaSize {
		problem := refuse("", "the schema takes %d bytes and the limit is %d; leave out descriptions and what is not used", len(text), maxSchemaSize)
		problem.TooLarge = true
		return nil, problem
	}
	err := jsonscan.Validate(text, maxSchemaDepth)
	switch syntax, _ := errors.AsType[*jsonscan.Error](err); {
	case err != nil && syntax.TooDeep:
		return nil, refuse("", "the schema is nested deeper than the limit of %d levels; move parts of it to $defs", maxSchemaDepth)
	case err != nil:
		return nil, refuse("", "the schema is not valid JSON: %v", err)
	case text[0] != '{' && text != "true" && text != "false":
		return nil, refuse("", `the schema is %s, and must be an object such as {"type": "object"}`, jsonscan.Describe(text))
	}
	doc, d := &document{patternNames: map[string]string{}}, decoder{budget: new(budget)}
	if aborted := d.budget.run(new(cpu.Meter), math.MaxInt, func() { doc.root = d.decode(text) }); aborted != nil {
		return nil, refuse(aborted.violation.Pointer, "this %s", aborted.violation.Reason)
	}
	return doc, doc.survey("", doc.root)
}

// survey holds a value and all below it to the limits, and notes the links.
func (doc *document) survey(pointer string, value any) *event.InputError {
	doc.values++
	switch value.(type) {
	case map[string]any, bool:
		doc.subschemas++
	}
	switch {
	case doc.values > maxValues:
		return refuse("", "the schema has more than the limit of %d values; shorten its enums and examples", maxValues)
	case doc.subschemas > maxSubschemas:
		return refuse("", "the schema has more than the limit of %d objects and Booleans; write what repeats once, in $defs", maxSubschemas)
	case len(pointer) > maxPointerLength:
		return refuse("", "the pointer that begins %.100q is longer than the limit of %d bytes; shorten the names, or move parts to $defs", pointer, maxPointerLength)
	}
	switch value := value.(type) {
	case json.Number:
		if _, ok := numberWork(value); !ok {
			return refuse(pointer, "this %s", numberTooLarge)
		}
	case []any:
		for i, element := range value {
			if problem := doc.survey(pointer+"/"+strconv.Itoa(i), element); problem != nil {
				return problem
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			member := jsonscan.Pointer(pointer, key)
			if target, isText := value[key].(string); isText && slices.Contains(linkKeywords, key) {
				doc.links = append(doc.links, link{member, key, target})
			}
			if strings.HasSuffix(pointer, "/patternProperties") {
				doc.patternNames[key] = member
			}
			if problem := doc.survey(member, value[key]); problem != nil {
				return problem
			}
		}
	}
	return nil
}

// at returns the value at a pointer, or nil.
func (doc *document) at(pointer string) any {
	value := doc.root
	for _, step := range jsonscan.PointerSteps(pointer) {
		switch container := value.(type) {
		case map[string]any:
			value = container[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(container) {
				return nil
			}
			value = container[i]
		default:
			return nil
		}
	}
	return value
}
