package transform

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A lookalike is a stretch of text in the shape of a placeholder, as this or another template language writes one.
type lookalike struct {
	start, end int
	// name is a path that starts with $. or @., or else that of a variable.
	name string
	// bracketed is set for this language's own form, <name>.
	bracketed bool
}

const (
	// shapeOfSteps follows a name. It holds no character that starts a shape, so that the search stays linear.
	shapeOfSteps = `(?:\.[\pL\pN_-]+|\[[^\]<${\n]+\])*`
	// shapeOfName takes a name or a path, with the $, @ or dot that some languages put in front.
	shapeOfName = `((?:[$@]?\.|\$)?[\pL_][\pL\pN_-]*` + shapeOfSteps + `)`
)

// placeholderShape has a group for the name in each alternative but the first.
var placeholderShape = regexp.MustCompile(strings.Join([]string{
	`\\\\|\\<(?:\$\.)?`, // an escape
	`<([$@]\.[^<>\n]+)>?`,
	`< *` + shapeOfName + ` *>`,
	`\$\{ *` + shapeOfName + ` *\}`,
	`\{\{ *` + shapeOfName + ` *\}\}`,
	`\{` + shapeOfName + `\}`,
	`(\$\.?[\pL_][\pL\pN_]*` + shapeOfSteps + `)`,
}, "|"))

// lookalikes yields those of text. <name> and ${name} count whatever the name is. The other shapes are common in
// ordinary text and in templates that a sink fills in, so they count only if they name a variable or a part of the event.
func lookalikes(text string, variables []string) iter.Seq[lookalike] {
	return func(yield func(lookalike) bool) {
		for at := 0; strings.ContainsAny(text[at:], "<${"); {
			match := placeholderShape.FindStringSubmatchIndex(text[at:])
			if match == nil {
				return
			}
			var name string
			for group := range slices.Chunk(match[2:], 2) {
				if group[0] >= 0 {
					name = text[at+group[0] : at+group[1]]
				}
			}
			l, ok := classify(text, at+match[0], at+match[1], name, variables)
			if ok && !yield(l) {
				return
			}
			at += match[1]
		}
	}
}

func classify(text string, start, end int, name string, variables []string) (lookalike, bool) {
	written, bare := text[start:end], strings.TrimLeft(name, "$.")
	l := lookalike{start: start, end: end, name: bare, bracketed: written == "<"+bare+">" || isPath(name) && strings.HasPrefix(written, "<"+name)}
	root := bare[:strings.IndexAny(bare+".", ".[")]
	switch {
	case name == "":
		return l, false
	case l.bracketed && isPath(name), strings.HasPrefix(name, "@."):
		l.name = name
		return l, true
	case root == "data" && bare != root, strings.HasPrefix(name, "$.") && (bare == "data" || slices.Contains(stringAttributes, bare)):
		l.name, l.bracketed = "$."+bare, false
		return l, true
	case slices.Contains(variables, bare):
		return l, true
	case l.bracketed:
		return l, isName(name) && !isTypeArgument(text[:start], name)
	}
	return l, strings.HasPrefix(written, "${")
}

// isTypeArgument reports whether <name> follows a word as in List<String>.
func isTypeArgument(before, name string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(name)
	return unicode.IsLetter(last) && unicode.IsUpper(first)
}

// FindPlaceholder returns the 1-based column of the first thing in text that looks like a placeholder, or 0. It is
// for settings in which nothing is filled in. The variables are those of the subscription's transformer.
func FindPlaceholder(text string, variables []string) (column int) {
	for l := range lookalikes(text, variables) {
		return utf8.RuneCountInString(text[:l.start]) + 1
	}
	return 0
}
