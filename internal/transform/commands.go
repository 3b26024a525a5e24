package transform

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/eventbus/eventbus/internal/suggest"
)

// A command is a row of the table below. It has either compute or run.
type command struct {
	name       string
	alias      string // another name that Vanus's code or manual uses
	parameters []parameter
	does       string
	// compute gives the value for the parameter that gets the result.
	compute computation
	// run edits the draft itself.
	run func(d *draft, s *step, a []argument) error
	// prepare checks what no single parameter can, and compiles what run needs.
	prepare func(c *compiler, s *step) error
}

// A computation gets a command's arguments in the order of its parameters.
type computation func(d *draft, a []argument) (string, error)

// Parameters that several commands have.
var (
	textPath    = parameter{name: "path", role: edited, convert: asText}
	textSource  = parameter{name: "from", role: source, convert: asText}
	anySource   = parameter{name: "from", role: source}
	arraySource = parameter{name: "from", role: source, convert: asArray}
	anyTarget   = parameter{name: "to", role: target}
	freshTarget = parameter{name: "to", role: fresh}
	anyValue    = parameter{name: "value"}
	newText     = parameter{name: "new", convert: asText}
	opening     = parameter{name: "open", convert: asDelimiter}
	closing     = parameter{name: "close", convert: asDelimiter}
	startOffset = parameter{name: "start", convert: asPosition(0)}
	endOffset   = parameter{name: "end", convert: asPosition(0)}
	ifTrue      = parameter{name: "yes", role: lenient}
	ifFalse     = parameter{name: "no", role: lenient}
	firstNumber = parameter{name: "a", convert: asNumber}
	nextNumber  = parameter{name: "b", convert: asNumber}
	moreNumbers = parameter{name: "b", convert: asNumber, repeats: true}
	dateFormat  = parameter{name: "format", convert: asText}
	inZone      = parameter{name: "zone", convert: asZone, optional: true}
)

type group struct {
	title    string
	commands []command
}

// groups declares every command, with Vanus's names and order of arguments. Validation, the wording of refusals and
// the tables in docs/transformers.md all come from here. It is filled in by init, as array_foreach refers back to it.
var groups []group

func init() {
	groups = []group{
		{"Structure", structureCommands},
		{"Text", textCommands},
		{"Numbers", numberCommands},
		{"Time", timeCommands},
		{"Conditions and arrays", otherCommands},
	}
}

var structureCommands = []command{
	{name: "create", parameters: []parameter{{name: "path", role: fresh}, anyValue}, compute: argumentAt(1),
		does: "Sets a path that has no value yet."},
	{name: "replace", parameters: []parameter{{name: "path", role: edited}, anyValue}, compute: argumentAt(1),
		does: "Sets a path that has a value."},
	{name: "delete", parameters: []parameter{{name: "path", role: handled}}, run: remove, prepare: checkRemovable,
		does: "Removes a value, and succeeds if there is none."},
	{name: "move", parameters: []parameter{anySource, freshTarget}, run: move, prepare: checkMovable,
		does: "Moves a value to a path that has none."},
	{name: "rename", parameters: []parameter{anySource, freshTarget}, run: move, prepare: checkMovable,
		does: "Does what `move` does."},
	{name: "duplicate", parameters: []parameter{anySource, freshTarget}, compute: argumentAt(0),
		does: "Copies a value to a path that has none."},
}

var textCommands = []command{
	{name: "upper_case", parameters: []parameter{textPath}, compute: mapText(strings.ToUpper),
		does: "Makes every letter a capital."},
	{name: "lower_case", parameters: []parameter{textPath}, compute: mapText(strings.ToLower),
		does: "Makes every letter small."},
	{name: "capitalize_word", parameters: []parameter{textPath}, compute: mapText(capitalizeWords),
		does: "Starts each word with a capital."},
	{name: "capitalize_sentence", parameters: []parameter{textPath}, compute: mapText(capitalize),
		does: "Starts the text with a capital."},
	{name: "add_prefix", parameters: []parameter{textPath, {name: "prefix", convert: asText}}, compute: concatenate(1, 0),
		does: "Puts text in front."},
	{name: "add_suffix", parameters: []parameter{textPath, {name: "suffix", convert: asText}}, compute: concatenate(0, 1),
		does: "Puts text behind."},
	{name: "join", compute: join,
		parameters: []parameter{anyTarget, {name: "separator", convert: asText}, {name: "value", convert: asText, repeats: true}},
		does:       "Joins values, and the elements of those that are arrays."},
	{name: "replace_string", parameters: []parameter{textPath, {name: "old", convert: asText}, newText}, compute: replaceString,
		does: "Replaces every occurrence of `old`."},
	{name: "replace_with_regex", compute: replaceMatches,
		parameters: []parameter{textPath, regexPattern, newText},
		does:       "Replaces every match of a constant RE2 pattern. In `new`, `${1}` or `${name}` is a group."},
	{name: "replace_between_positions", parameters: []parameter{textPath, startOffset, endOffset, newText},
		compute: replaceBetweenPositions, prepare: checkOrder(1, 1),
		does: "Replaces the characters from `start` up to, but not including, `end`, counted from 0."},
	{name: "replace_between_delimiters", parameters: []parameter{textPath, opening, closing, newText}, compute: replaceBetweenDelimiters,
		does: "Replaces the first stretch from `open` to `close`, both included."},
	{name: "extract_between_positions", compute: extractBetweenPositions, prepare: checkOrder(2, 0),
		parameters: []parameter{textSource, anyTarget, {name: "first", convert: asPosition(1)}, {name: "last", convert: asPosition(1)}},
		does:       "Copies the characters from `first` to `last`, both included, counted from 1."},
	{name: "extract_between_delimiters", parameters: []parameter{textSource, anyTarget, opening, closing}, compute: extractBetweenDelimiters,
		does: "Copies what lies between the first `open` and the next `close`."},
	{name: "extract_missing", alias: "extract_missing_action", compute: ifMissing,
		parameters: []parameter{{name: "from", role: probed, convert: asText}, anyTarget, ifTrue, ifFalse},
		does:       "Gives `yes` if the value is missing or an empty string, and otherwise `no`."},
	{name: "check_custom_values", compute: ifContains,
		parameters: []parameter{textSource, {name: "part", convert: asText}, anyTarget, ifTrue, ifFalse},
		does:       "Gives `yes` if the text contains `part`, and otherwise `no`."},
	{name: "split_with_delimiter", parameters: []parameter{textSource, {name: "delimiter", convert: asText}, anyTarget}, compute: splitAtDelimiter,
		does: "Gives the array of the pieces between delimiters."},
	{name: "split_with_intervals", alias: "split_with_interval", compute: splitAtIntervals,
		parameters: []parameter{textSource, startOffset, {name: "length", convert: asPosition(1)}, freshTarget},
		does:       "Gives the first `start` characters, then pieces of `length`. `to` must have no value."},
	{name: "split_between_positions", parameters: []parameter{textSource, startOffset, endOffset, freshTarget},
		compute: splitInThree, prepare: checkOrder(1, 1),
		does: "Gives three pieces, cut after `start` and after `end` characters. `to` must have no value."},
	{name: "split_from_start", parameters: []parameter{textSource, {name: "count", convert: asPosition(1)}, anyTarget}, compute: splitInTwo,
		does: "Gives the first `count` characters, and the rest."},
}

var numberCommands = []command{
	{name: "math_add", parameters: []parameter{anyTarget, firstNumber, moreNumbers}, compute: arithmetic((*big.Rat).Add),
		does: "Gives the sum."},
	{name: "math_sub", parameters: []parameter{anyTarget, firstNumber, nextNumber}, compute: arithmetic((*big.Rat).Sub),
		does: "Gives `a` minus `b`."},
	{name: "math_mul", parameters: []parameter{anyTarget, firstNumber, moreNumbers}, compute: arithmetic((*big.Rat).Mul),
		does: "Gives the product."},
	{name: "math_div", parameters: []parameter{anyTarget, firstNumber, nextNumber}, compute: divide,
		does: "Gives `a` divided by `b`, and fails if `b` is zero."},
}

var timeCommands = []command{
	{name: "date_format", parameters: []parameter{textPath, dateFormat, inZone}, compute: formatDate,
		does: "Formats an RFC 3339 time."},
	{name: "unix_time_format", parameters: []parameter{{name: "path", role: edited, convert: asNumber}, dateFormat, inZone}, compute: formatUnixTime,
		does: "Formats a number of seconds since 1970."},
	{name: "convert_timezone", compute: convertZone,
		parameters: []parameter{textPath, {name: "from_zone", convert: asZone}, {name: "to_zone", convert: asZone}, {name: "layout", convert: asText, optional: true}},
		does:       "Rewrites a time of one zone as the time of another, in the same layout."},
}

var otherCommands = []command{
	{name: "condition_if", compute: ifCompares, prepare: checkComparable,
		parameters: []parameter{anyTarget, {name: "a", convert: asText}, {name: "operator", convert: asComparison}, {name: "b", convert: asText}, ifTrue, ifFalse},
		does:       "Gives `yes` if the comparison holds, and otherwise `no`. `==` and `!=` compare two numbers by value and all else as text; `<`, `<=`, `>` and `>=` need numbers."},
	{name: "length", parameters: []parameter{anyTarget, anyValue}, compute: length,
		does: "Counts the characters of a string, the elements of an array or the keys of an object."},
	{name: "render_array", parameters: []parameter{anyTarget, arraySource, {name: "text", role: literal, convert: asText}},
		run: renderArray, prepare: compileElementTemplate,
		does: "Gives an array with the text filled in for each element. `<@.path>` is a part of the element, and `<@>` all of it."},
	{name: "array_foreach", parameters: []parameter{{name: "path", role: handled, convert: asArray}, {name: "command", role: literal, repeats: true}},
		run: forEach, prepare: compileNested,
		does: "Runs commands, or whole steps, on each element. In them the element stands in for the data."},
	{name: "unfold_array", parameters: []parameter{arraySource, {name: "prefix", role: siblings}}, run: unfold, prepare: checkPrefix,
		does: "Copies the elements to `prefix-0`, `prefix-1` and so on."},
}

// findCommand ignores case, as Vanus does.
func findCommand(name string) (*command, error) {
	var names []string
	for _, g := range groups {
		for i := range g.commands {
			c := &g.commands[i]
			if strings.EqualFold(name, c.name) || c.alias != "" && strings.EqualFold(name, c.alias) {
				return c, nil
			}
			names = append(names, c.name)
		}
	}
	return nil, fmt.Errorf("there is no command %.80q; %s", name, suggest.Remedy(name, names, "the commands are "+strings.Join(names, ", ")))
}

// usage returns the command's name and parameters.
func (c *command) usage() string {
	words := []string{c.name}
	for _, p := range c.parameters {
		switch {
		case p.optional:
			words = append(words, "["+p.name+"]")
		case p.repeats:
			words = append(words, p.name+"…")
		default:
			words = append(words, p.name)
		}
	}
	return strings.Join(words, " ")
}

func (c *command) checkCount(given int) error {
	least, most := len(c.parameters), len(c.parameters)
	want := fmt.Sprint(least)
	switch last := c.parameters[least-1]; {
	case last.optional:
		least--
		want = fmt.Sprintf("%d or %d", least, most)
	case last.repeats:
		most = maxArguments
		want = fmt.Sprintf("%d to %d", least, most)
	}
	if given < least || given > most {
		return fmt.Errorf("the number of arguments is %d, and must be %s: `%s`. %s", given, want, c.usage(), c.does)
	}
	return nil
}
