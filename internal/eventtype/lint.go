package eventtype

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/suggest"
)

const (
	// maxWarnings keeps the answer about a generated schema readable, and what is stored with it small.
	maxWarnings = 10
	// suggestWork is for comparing one word with all the keywords.
	suggestWork = 20_000
)

// checkingKeywords are those whose misspelling lets bad data through.
var checkingKeywords = slices.Concat(countKeywords, strings.Fields(`type enum const required properties patternProperties
	additionalProperties unevaluatedProperties propertyNames dependencies dependentRequired dependentSchemas items prefixItems
	additionalItems unevaluatedItems contains uniqueItems pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf
	allOf anyOf oneOf not if then else $ref`))

// otherKeywords check nothing themselves. Some of them are near to one that does.
var otherKeywords = strings.Fields(`$schema $id id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $defs definitions $comment title
	description default examples example deprecated readOnly writeOnly format contentEncoding contentMediaType contentSchema`)

// lint finds what a schema seems to check and does not, and an example that does not fit.
func (s *Schema) lint(all []*jsonschema.Schema, doc *document, meter *cpu.Meter) (warnings []resource.Fault) {
	warn := func(pointer, format string, args ...any) {
		warnings = append(warnings, resource.Fault{Pointer: expr.Shorten(schemaPointer + pointer), Detail: fmt.Sprintf(format, args...)})
	}
	if examples, _ := doc.at("/examples").([]any); len(examples) > 0 {
		if v := s.check(meter, workLimit(maxSchemaSize), func(*budget) any { return examples[0] }); v != nil {
			warn("/examples/0"+v.Pointer, "the example does not fit the schema: this %s", v.Reason)
		}
	}
	formatSeen := false
	for _, sub := range all {
		pointer, _ := pointerOf(sub.Location)
		keywords, _ := doc.at(pointer).(map[string]any)
		for _, word := range slices.Sorted(maps.Keys(keywords)) {
			if word == "format" && !formatSeen {
				formatSeen = true
				warn(pointer+"/format", "format describes a value and is not checked, here or elsewhere in the schema; to check one, add a pattern")
			}
			if slices.Contains(checkingKeywords, word) || slices.Contains(otherKeywords, word) || strings.HasPrefix(word, "x-") || !meter.Spend(suggestWork) {
				continue
			}
			if meant, near := suggest.Nearest(word, checkingKeywords); near && keywords[meant] == nil {
				warn(jsonscan.Pointer(pointer, word), "%q is no keyword, and checks nothing; did you mean %q?", word, meant)
			}
		}
	}
	return slices.Clone(warnings[:min(len(warnings), maxWarnings)])
}
