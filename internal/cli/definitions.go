package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/importer"
	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// maxFaults keeps the report on a hopeless directory short.
const maxFaults = 20

// A resourceKind is a value of the member "resource", which says what a value in a file defines.
type resourceKind string

const (
	kindBus          resourceKind = "bus"
	kindType         resourceKind = "type"
	kindSubscription resourceKind = "subscription"
	kindSource       resourceKind = "source"
)

// writingOrder has every kind, in the order in which apply writes them. All others need their bus. Sources come last, so
// that the first event which they take finds its schema and its subscriptions in place.
var writingOrder = []resourceKind{kindBus, kindType, kindSubscription, kindSource}

// An identity tells one resource from all others.
type identity struct {
	Resource resourceKind `json:"resource"`
	Name     string       `json:"name"`
	// Bus is set for a type, whose name holds only within its bus.
	Bus string `json:"bus,omitempty"`
}

// label names a resource in a report. Most are subscriptions, so those go by their names alone.
func (id identity) label() string {
	switch {
	case id.Resource == kindSubscription:
		return id.Name
	case id.Bus != "" && id.Bus != resource.DefaultBus:
		return fmt.Sprintf("%s %s of bus %s", id.Resource, id.Name, id.Bus)
	}
	return fmt.Sprintf("%s %s", id.Resource, id.Name)
}

// A heading is what definitions of every kind have.
type heading struct {
	identity
	origin input.Value
	// warnings are those that the file shows by itself.
	warnings []dialects.Warning
}

func (h heading) head() heading { return h }

// A definition is a resource as a user wrote it.
type definition interface {
	head() heading
	// plan compares the definition with what is stored. A fault in the file is an *input.Error, or several of them joined.
	plan(ctx context.Context, c *client.Client, with planContext) (step, error)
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
			errs = append(errs, fmt.Errorf("%s holds no subscription or other resource; fill it in or remove it", displayName(file)))
		}
	}
	return definitions, errors.Join(errs...)
}

// adviseImport explains the refusal of a value that is another system's definition, and otherwise returns nil. It keeps
// the first fault, in case the value is a subscription with a misspelt field.
func adviseImport(file string, v input.Value, refusal error) error {
	first, refused := errors.AsType[*input.Error](refusal)
	if _, ours := jsonscan.Child(string(v.JSON), "resource"); ours || !refused {
		return nil
	}
	holds, foreign := importer.Recognize(v)
	if !foreign {
		return nil
	}
	return errors.Join(first, fmt.Errorf("%s seems to hold %s; `eventbus import %s` converts them to subscriptions", displayName(file), holds, file))
}

// resourceOf returns what a value defines, which is of the usual kind unless it says otherwise.
func resourceOf(v input.Value, usual resourceKind) (resourceKind, error) {
	if v.JSON[0] != '{' {
		return "", v.At("", 0, "expected a subscription, which has fields such as name, filters and sink, or another resource")
	}
	written, said := jsonscan.Child(string(v.JSON), "resource")
	if !said {
		return usual, nil
	}
	kind := resourceKind(strings.ToLower(gjson.Parse(written.Value).String()))
	if !slices.Contains(writingOrder, kind) {
		return "", v.At("/resource", 0, fmt.Sprintf("%.40q is no kind of resource; write subscription, source, bus or type", kind))
	}
	return kind, nil
}

// withoutResource returns a value as the route of its kind takes it.
func withoutResource(v input.Value) input.Value {
	if _, said := jsonscan.Child(string(v.JSON), "resource"); said {
		v.JSON = withoutMembers(v.JSON, "resource")
	}
	return v
}

func define(v input.Value) (definition, error) {
	switch kind, err := resourceOf(v, kindSubscription); {
	case err != nil:
		return nil, err
	case kind == kindBus:
		return defineBus(withoutResource(v))
	case kind == kindType:
		return defineType(withoutResource(v))
	case kind == kindSource:
		return defineSource(withoutResource(v))
	}
	d, err := defineSubscription(withoutResource(v))
	if err != nil {
		err = adviseResource(v, err)
	}
	return d, err
}

// distinctiveFields are those that show which kind a value without a resource was meant to be.
var distinctiveFields = map[string]resourceKind{
	"secrets": kindSource, "verify": kindSource, "stream": kindSource,
	"retention": kindBus, "maxbytes": kindBus, "dedupwindow": kindBus, "shards": kindBus,
	"schema": kindType, "validation": kindType,
}

// adviseResource replaces the faults of a value that was read as a subscription, if it looks like something else.
func adviseResource(v input.Value, faults error) error {
	members := maps.Collect(jsonscan.Members(string(v.JSON)))
	if members["resource"] != "" || members["sink"] != "" || members["protocol"] != "" {
		return faults
	}
	for name := range jsonscan.Members(string(v.JSON)) {
		if kind, distinctive := distinctiveFields[name]; distinctive {
			return v.At("/"+name, 0, fmt.Sprintf("a subscription has no such field; if this is a %s, add resource: %[1]s", kind))
		}
	}
	return faults
}

// only returns the definitions of one kind.
func only[D definition](definitions []definition) []D {
	var chosen []D
	for _, d := range definitions {
		if d, ok := d.(D); ok {
			chosen = append(chosen, d)
		}
	}
	return chosen
}

// onlyNamed returns the definition that has the name.
func onlyNamed[D definition](definitions []D, kind resourceKind, name string) ([]D, error) {
	var names []string
	for _, d := range definitions {
		if names = append(names, d.head().Name); d.head().Name == name {
			return []D{d}, nil
		}
	}
	return nil, fmt.Errorf("no %s in the files is named %q%s", kind, name, didYouMean(name, names))
}
