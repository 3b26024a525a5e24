package celfilter

import (
	"fmt"
	"strconv"
	"strings"

	"cel.dev/cel-go/common"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/sqlscan"
	"github.com/eventbus/eventbus/internal/filter/vanuscel"
	"github.com/eventbus/eventbus/pkg/event"
)

// oneLine is a source whose columns go on past its line breaks, as those of our errors do. It also spares cel-go a
// search through the lines for each token.
type oneLine struct{ common.Source }

func newOneLine(source string) oneLine { return oneLine{common.NewTextSource(source)} }

func (oneLine) LineOffsets() []int32 { return nil }

// OffsetLocation finds none, and the parser then keeps the offset as it is.
func (oneLine) OffsetLocation(int32) (common.Location, bool) { return common.NoLocation, false }

func tooDeep(source string, offset int) *event.InputError {
	return &event.InputError{
		Column: sqlscan.Column(source, offset),
		Detail: fmt.Sprintf("the expression is nested more than %d deep, counting brackets, selections and operators other than && and ||; flatten it", expr.MaxNesting),
	}
}

// syntaxHints has the remedy for what people bring from other languages, by the word or character at the error.
var syntaxHints = map[string]string{
	"=": "write ==", "&": "write &&", "|": "write ||", "and": "write &&", "or": "write ||", "not": "write ! and parentheses",
	"like": "use startsWith(), endsWith(), contains() or matches()", ";": "remove it",
	"$": "a path starts with data or an attribute's name",
	"‘": "write a plain quote, '", "’": "write a plain quote, '", "“": "write a plain quote, '", "”": "write a plain quote, '",
}

func syntaxError(source string, err *common.Error) *event.InputError {
	if translation, offset, found := vanuscel.Translate(source); found {
		return &event.InputError{
			Column: sqlscan.Column(source, offset),
			Detail: "this is Vanus's typed form of CEL; write it as " + translation,
		}
	}
	message := strings.TrimPrefix(err.Message, "Syntax error: ")
	if strings.HasPrefix(message, "expression recursion limit") {
		return tooDeep(source, 0)
	}
	characters := []rune(source)
	at := min(max(err.Location.Column(), 0), len(characters))
	found := wordAt(string(characters[at:]))
	hint := syntaxHints[strings.ToLower(found)]
	name, isReserved := strings.CutPrefix(message, "reserved identifier: ")
	switch {
	case isReserved:
		message, hint = fmt.Sprintf("%s is a reserved word", name), fmt.Sprintf("for an extension of that name, write ce['%s']", name)
	case strings.HasPrefix(message, "invalid argument to has()"):
		message, hint = "has() takes a path that ends in a key", "write has(ce.region) or has(data.key), or 'a key' in data"
	case strings.Contains(message, "unescape"):
		hint = `double the backslash, or write a raw string such as r'\d+'`
	case found == "" && strings.HasPrefix(message, "mismatched input"):
		message = "expected " + message[strings.LastIndex(message, " ")+1:] + ", but the expression ends"
		message = strings.Replace(message, "expected expression", "expected a value", 1)
	case found == "":
		message += ", but the expression ends"
	case message == "unexpected token after expression":
		message = "expected an operator or the end of the expression, but found " + strconv.Quote(expr.Shorten(found))
	case message == "unexpected token" || message == "unexpected character":
		message = "unexpected " + strconv.Quote(expr.Shorten(found))
	}
	message = expr.Shorten(message)
	if hint != "" {
		message += "; " + hint
	}
	return &event.InputError{Column: at + 1, Detail: message}
}

// wordAt returns the word that text starts with, or else its first character.
func wordAt(text string) string {
	for i := range text {
		if i > 0 && (!isWordByte(text[0]) || !isWordByte(text[i])) {
			return text[:i]
		}
	}
	return text
}
