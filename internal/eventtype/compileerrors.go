package eventtype

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	outsideSchema = `this names something outside the schema, and nothing is ever fetched; copy it into $defs, and refer to it as "#/$defs/name"`
	unknownDraft  = `$schema must name draft 4, 6, 7, 2019-09 or 2020-12, as "https://json-schema.org/draft/2020-12/schema" does; or leave it out`
)

// explain turns an error of the library's compiler into one that says where the fault is, and what to do about it.
func (doc *document) explain(err error) *event.InputError {
	switch err := err.(type) { //nolint:errorlint // The library wraps none of these.
	case *jsonschema.SchemaValidationError:
		if tree, ok := errors.AsType[*jsonschema.ValidationError](err.Err); ok {
			pointer, _ := pointerOf(err.URL)
			return doc.explainViolation(pointer, summarize(tree))
		}
	case *jsonschema.LoadURLError:
		l := doc.findLink(func(address, _ string) bool {
			return address != "" && strings.HasSuffix(err.URL, strings.TrimLeft(address, "./"))
		})
		if l.keyword == "$schema" {
			return refuse(l.pointer, unknownDraft)
		}
		return refuse(l.pointer, outsideSchema)
	case *jsonschema.UnsupportedDraftError, *jsonschema.MetaSchemaCycleError, *jsonschema.InvalidMetaSchemaURLError:
		return refuse("/$schema", unknownDraft)
	case *jsonschema.JSONPointerNotFoundError:
		return doc.danglingLink(err.URL)
	case *jsonschema.InvalidJsonPointerError:
		return doc.danglingLink(err.URL)
	case *jsonschema.AnchorNotFoundError:
		return doc.danglingLink(err.Reference)
	case *jsonschema.InvalidRegexError:
		pointer, _ := pointerOf(err.URL)
		if strings.HasSuffix(pointer, "/patternProperties") {
			pointer = jsonscan.Pointer(pointer, err.Regex)
		}
		return refuse(pointer, "the pattern %v", err.Err)
	case *jsonschema.DuplicateIDError:
		return refuse(max(err.Ptr1, err.Ptr2), "this has the same $id as %s; give each its own", schemaPointer+min(err.Ptr1, err.Ptr2))
	case *jsonschema.DuplicateAnchorError:
		return refuse(max(err.Ptr1, err.Ptr2), "this has the same anchor as %s; give each its own", schemaPointer+min(err.Ptr1, err.Ptr2))
	}
	return refuse("", "this is not a valid JSON Schema: %s", expr.Shorten(strings.ReplaceAll(err.Error(), baseURL, "")))
}

// explainViolation is about the part at pointer, which does not fit the metaschema.
func (doc *document) explainViolation(pointer string, s summary) *event.InputError {
	v, path := s.violation(), s.failure.path
	pointer += v.Pointer
	// The library goes on to overwrite the location in its error about a member's name.
	if len(path) > 0 && doc.at(pointer) == nil {
		pointer = cmp.Or(doc.patternNames[path[len(path)-1]], pointer)
	}
	return refuse(pointer, "in a JSON Schema, this %s", v.Reason)
}

// danglingLink is about a reference to a location that the schema does not have.
func (doc *document) danglingLink(location string) *event.InputError {
	missing, _ := pointerOf(location)
	l := doc.findLink(func(_, fragment string) bool { return fragment != "" && strings.HasSuffix(missing, fragment) })
	return refuse(l.pointer, "the schema has nothing at %q; correct the reference, or add that definition", expr.Shorten("#"+missing))
}

// findLink returns the first link whose target matches, or the zero link. The library's errors say what it could not
// find, and not who asked for it.
func (doc *document) findLink(matches func(address, fragment string) bool) link {
	for _, l := range doc.links {
		address, escaped, _ := strings.Cut(l.target, "#")
		if fragment, err := url.PathUnescape(escaped); err == nil && matches(address, fragment) {
			return l
		}
	}
	return link{}
}
