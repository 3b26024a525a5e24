package cli

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/eventbus/eventbus/internal/input"
)

var (
	// startOfSecret finds where a secret may begin on a line: after a telling key, or in the path of a URL.
	startOfSecret = regexp.MustCompile(`(?i)(secret|token|password|auth|cookie|key)[\w-]*|whsec_|://[^/?\s]*`)
	// listElement matches a line that may hold an element of a list, in YAML or in JSON. That may be a list of secrets,
	// unless memberKey matches too.
	listElement = regexp.MustCompile(`^\s*(-\s|"(\S*|[^"]*"?)[\s,]*$)`)
	memberKey   = regexp.MustCompile(`^[\s{-]*([\w.-]+:(\s|$)|"[^"]*"\s*:)`)
	// quotedWord finds what a parser's message repeats of a line, such as an anchor or a tag.
	quotedWord = regexp.MustCompile(`'[^'\s]+'|"[^"\s]+"`)
)

// withoutSecrets hides the secrets in the line that a syntax error quotes, and in what it says about that line.
func withoutSecrets(err error) error {
	syntax, ok := errors.AsType[*input.Error](err)
	if !ok {
		return err
	}
	line := syntax.Text
	syntax.Text = hideSecrets(line)
	syntax.Detail = quotedWord.ReplaceAllStringFunc(syntax.Detail, func(quoted string) string {
		if word := quoted[1 : len(quoted)-1]; strings.Contains(line, word) && !strings.Contains(syntax.Text, word) {
			return starred(quoted)
		}
		return quoted
	})
	return err
}

// hideSecrets makes a line that did not parse fit for a CI log.
func hideSecrets(line string) string {
	if listElement.MatchString(line) && !memberKey.MatchString(line) {
		return starred(line)
	}
	start := startOfSecret.FindStringIndex(line)
	if start == nil {
		return line
	}
	return line[:start[1]] + starred(line[start[1]:])
}

// starred keeps the punctuation, which is what a syntax error is about, and the length, for the caret.
func starred(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return '*'
		}
		return r
	}, text)
}
