// Package vanuscel rewrites Vanus's typed form of CEL, such as $order.total.(double) > 9.5, as the CEL of this bus.
//
// In Vanus a variable is a path into the data and a type. Every variable is read and converted before the expression
// runs, and the event does not match if one of them fails, even where || would not have needed it.
package vanuscel

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	key     = `[\p{L}\p{N}_-]+`
	bracket = `\[(?:\d+|'[^'\\]*'|"[^"\\]*")\]`
	steps   = `(?:\.` + key + `|` + bracket + `)*`
	fromEnd = `\[-\d+\]`

	// typedVariable leaves out wildcards and the other parts of JSONPath that select many values, which CEL has no path
	// for. It allows one index from the end, because each such index doubles the length of the translation.
	typedVariable = `\$(` + key + steps + `(?:` + fromEnd + steps + `)?)\.\((string|int64|uint64|bool|double)\)`

	rawString     = `[rR][bB]?(?:"""(?s:.*?)"""|'''(?s:.*?)'''|"[^"]*"|'[^']*')`
	escapedString = `(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')`
	comment       = `//.*`
)

var (
	// token finds the variables, the marks that decide whether all of them are evaluated, and the text to pass over.
	token = regexp.MustCompile(typedVariable + `|` + rawString + `|` + escapedString + `|` + comment + `|&&|\|\||[?()\[\]{}]|\.(?:all|exists|exists_one|map|filter)\b`)
	step  = regexp.MustCompile(key + `|` + bracket + `|` + fromEnd)

	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

	// textEquality is the rest of a term that compares a variable with a plain string.
	textEquality = regexp.MustCompile(`^(\s*==\s*('[^'\\\n]*'|"[^"\\\n]*"))\s*(?:$|&&|\|\||\))`)
	// wholeNumber is the text of one that a double holds exactly.
	wholeNumber = regexp.MustCompile(`^(?:0|-?[1-9]\d{0,14})$`)
)

// conversions gives CEL's function for each of Vanus's types.
var conversions = map[string]string{"string": "string", "int64": "int", "uint64": "uint", "bool": "bool", "double": "double"}

// reserved lists the words that CEL keeps for itself.
var reserved = strings.Fields(`as break const continue else false for function if import in let loop namespace null
	package return true var void while`)

// variable is one use of a typed variable.
type variable struct {
	// start and end are offsets in the source.
	start, end int
	// path is written in CEL.
	path       string
	conversion string
	// nested is set within parentheses, brackets or braces.
	nested bool
}

func (v variable) converted() string { return v.conversion + "(" + v.path + ")" }

// Translate rewrites the typed variables of source, and reports whether it has any and the byte at which the first
// one starts. String literals and comments are left alone. So is a variable with a wildcard or a type that Vanus
// lacks, which no CEL compiler accepts.
func Translate(source string) (cel string, offset int, found bool) {
	variables, lazy := scan(source)
	if len(variables) == 0 {
		return source, 0, false
	}
	var text strings.Builder
	var reads []string
	seen := map[string]bool{}
	done := 0
	for _, v := range variables {
		text.WriteString(source[done:v.start])
		// Under a negation it takes the conversion to fail on an object, unless the guard does that.
		if term, end, ok := equality(source, v); ok && (lazy || !v.nested) {
			text.WriteString(term)
			done = end
		} else {
			text.WriteString(v.converted())
			done = v.end
		}
		if !seen[v.converted()] {
			seen[v.converted()] = true
			reads = append(reads, v.converted())
		}
	}
	text.WriteString(source[done:])
	if !lazy {
		return text.String(), variables[0].start, true
	}
	if strings.Contains(source, "//") {
		text.WriteString("\n") // A comment would swallow the closing parenthesis.
	}
	// A list fails if one of its elements does, so this asks what Vanus asks: that every variable can be read.
	return fmt.Sprintf("size([%s]) == %d && (%s)", strings.Join(reads, ", "), len(reads), text.String()), variables[0].start, true
}

// scan finds the variables. The expression is lazy if it might be true although one of them cannot be read.
func scan(source string) (variables []variable, lazy bool) {
	depth := 0
	for _, match := range token.FindAllStringSubmatchIndex(source, -1) {
		switch text := source[match[0]:match[1]]; text[0] {
		case '$':
			path, kind := source[match[2]:match[3]], source[match[4]:match[5]]
			variables = append(variables, variable{match[0], match[1], dataPath(path), conversions[kind], depth > 0})
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		case '&':
			lazy = lazy || depth > 0 // It may stand under a negation.
		case '|', '?', '.':
			lazy = true
		}
	}
	return variables, lazy
}

// equality rewrites a term that compares the text of v with a plain string, if that can be done without a conversion.
// The index can then use the term, and a whole number keeps its digits, where CEL's string() would give 1e+06.
func equality(source string, v variable) (term string, end int, ok bool) {
	before := strings.TrimSpace(source[:v.start])
	startsTerm := before == "" || strings.HasSuffix(before, "&&") || strings.HasSuffix(before, "||") || strings.HasSuffix(before, "(")
	if v.conversion != "string" || !startsTerm {
		return "", 0, false
	}
	match := textEquality.FindStringSubmatch(source[v.end:])
	if match == nil {
		return "", 0, false
	}
	comparison, literal := match[1], match[2]
	text := literal[1 : len(literal)-1]
	end = v.end + len(comparison)
	if wholeNumber.MatchString(text) {
		return fmt.Sprintf("%s in [%s, %s]", v.path, literal, text), end, true
	}
	_, notNumber := strconv.ParseFloat(text, 64)
	return v.path + comparison, end, notNumber != nil && text != "true" && text != "false"
}

// dataPath writes a JSONPath without its leading "$." as a CEL expression.
func dataPath(path string) string {
	cel := "data"
	for _, s := range step.FindAllString(path, -1) {
		switch {
		case strings.HasPrefix(s, "[-"):
			cel = fmt.Sprintf("%[1]s[size(%[1]s) - %[2]s", cel, s[2:])
		case s[0] == '[':
			cel += s
		case identifier.MatchString(s) && !slices.Contains(reserved, s):
			cel += "." + s
		default:
			cel += `["` + s + `"]`
		}
	}
	return cel
}
