package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/eventbus/eventbus/internal/importer"
	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// maxFaults keeps the report on a hopeless directory short.
const maxFaults = 20

// A definition is a subscription as a user wrote it.
type definition struct {
	subscription.Subscription
	compiled *subscription.Compiled
	origin   input.Value
}

// readDefinitions reads every file, so that all mistakes show at once. An empty
// file is one of them, since that is how a failed download or template leaves it.
func (p *program) readDefinitions(ctx context.Context, files []string) ([]definition, error) {
	var definitions []definition
	var errs []error
	for _, file := range files {
		empty := true
		for v, err := range p.values(ctx, file) {
			empty = false
			var d definition
			if err = withoutSecrets(err); err == nil {
				d, err = define(v)
			}
			if advice := adviseImport(file, v, err); advice != nil {
				// The rest of the file would only repeat this.
				errs = append(errs, advice)
				break
			}
			if err == nil {
				definitions = append(definitions, d)
			} else if errs = append(errs, err); len(errs) >= maxFaults {
				return nil, errors.Join(append(errs, errors.New("there may be more mistakes"))...)
			}
		}
		if empty {
			errs = append(errs, fmt.Errorf("%s holds no subscription; fill it in or remove it", displayName(file)))
		}
	}
	return definitions, errors.Join(errs...)
}

// adviseImport explains the refusal of a value that is another system's definition, and otherwise returns nil. It keeps
// the first fault, in case the value is a subscription with a misspelt field.
func adviseImport(file string, v input.Value, refusal error) error {
	first, refused := errors.AsType[*input.Error](refusal)
	if !refused {
		return nil
	}
	holds, foreign := importer.Recognize(v)
	if !foreign {
		return nil
	}
	return errors.Join(first, fmt.Errorf("%s seems to hold %s; `eventbus import %s` converts them to subscriptions", displayName(file), holds, file))
}

func define(v input.Value) (d definition, err error) {
	if v.JSON[0] != '{' {
		return d, v.At("", 0, "expected a subscription, which has fields such as name, filters and sink")
	}
	members := maps.Collect(jsonscan.Members(string(v.JSON)))
	if listed := members["subscription"]; len(members) == 2 && members["status"] != "" && strings.HasPrefix(listed, "{") {
		v.JSON = []byte(listed) // as `subscriptions list -o json` prints it
		return define(v)
	}
	d.origin = v
	if d.Subscription, err = subscription.Parse(v.JSON); err == nil {
		d.compiled, err = d.CompileDryRun()
	}
	// One that was made without a name and then read back has only an id and a version.
	if members["version"] != "" && strings.HasPrefix(members["id"], `"`) {
		d.ID = jsonscan.Unquote(members["id"])
	}
	if d.Name != "" {
		d.ID = d.Name
	}
	return d, v.Locate(err)
}

// withoutSecrets hides the secrets in the line that a syntax error quotes.
func withoutSecrets(err error) error {
	if syntax, ok := errors.AsType[*input.Error](err); ok {
		syntax.Text = hideSecrets(syntax.Text)
	}
	return err
}

// startOfSecret finds where a secret may begin on a line: after a telling key, or in the path of a URL.
var startOfSecret = regexp.MustCompile(`(?i)(secret|token|password|auth|cookie|key)[\w-]*|whsec_|://[^/?\s]*`)

// hideSecrets makes a line that did not parse fit for a CI log. It keeps the
// punctuation, which is what a syntax error is about, and the length, for the caret.
func hideSecrets(line string) string {
	found := startOfSecret.FindStringIndex(line)
	if found == nil {
		return line
	}
	return line[:found[1]] + strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return '*'
		}
		return r
	}, line[found[1]:])
}

// warn prints what is legal in a subscription, but probably not meant.
func (p *program) warn(d definition) {
	p.printWarnings(d.origin, d.compiled.Warnings)
	// Only Vanus's settings are warned about in config.
	if slices.ContainsFunc(d.compiled.Warnings, func(w dialects.Warning) bool { return strings.HasPrefix(w.Pointer, "/config/") }) {
		p.notes.Line("%s `eventbus import` converts a Vanus subscription, with its config", terminal.Cyan.Of("hint:"))
	}
}

func (p *program) printWarnings(origin input.Value, warnings []dialects.Warning) {
	for _, w := range warnings {
		p.printFault(terminal.Yellow.Of("warning:"), origin.At(w.Pointer, w.Column, w.Detail))
	}
}
