// Package source turns what a third party sends into CloudEvents: it checks a source's settings, verifies requests,
// and gives their payloads attributes. It does no I/O and has no clock. Its errors never quote a secret.
package source

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/naming"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxAttributes and maxPlaceholders bound the passes over a body.
	maxAttributes   = 16
	maxPlaceholders = 32
)

// A Source is compiled settings. It is immutable, and safe for concurrent use.
type Source struct {
	// Warnings are about settings that are unlikely to do what was meant.
	Warnings []resource.Fault

	name      string
	preset    *preset
	verifiers []verifier
	// own has the user's templates, and extensions the names of those among them that no preset sets.
	own        map[string]template
	extensions []string
	split      *path
}

// Path returns where the sender of the named source posts.
func Path(name string) string { return "/sources/" + name + "/events" }

// Compile checks settings. A masked secret passes, and verifies nothing. The error is an *event.InputError, or several
// of them joined.
func Compile(name string, settings resource.SourceSettings) (*Source, error) {
	var p strictjson.Problems
	if !naming.Valid(name) {
		p.Addf("", "%.140q is no name for a source: use 1 to 128 letters, digits, -, _ and dots, and no dot first", name)
	}
	s := &Source{name: name, preset: presets[settings.Kind]}
	if s.preset == nil {
		p.Add("/kind", unknownKind(settings.Kind))
		return nil, p.Err()
	}
	if settings.Kind == resource.SourceNATS {
		checkNATS(&p, settings)
	} else {
		refuseNATSFields(&p, settings)
		s.compileVerifiers(&p, settings)
	}
	s.compileAttributes(&p, settings)
	if _, computed := s.own[tenant.Extension]; computed && settings.Tenant != "" {
		p.Addf("/tenant", "tenant would replace what attributes sets; keep one of the two")
	}
	if settings.Split != "" {
		s.compileSplit(&p, settings.Split)
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	if _, ok := s.own["type"]; !ok && settings.Kind == resource.SourceGeneric {
		s.warn("/attributes", "every event gets the type "+strconv.Quote(fallbackType)+`; set one, such as {"type": "alert.<$.data.status>"}`)
	}
	return s, nil
}

func (s *Source) warn(pointer, detail string) {
	s.Warnings = append(s.Warnings, resource.Fault{Pointer: pointer, Detail: detail})
}

func unknownKind(kind resource.SourceKind) error {
	var known []string
	for k := range presets {
		known = append(known, string(k))
	}
	slices.Sort(known)
	advice := "use one of " + strings.Join(known, ", ")
	if kind == "" {
		return errors.New("kind is required; " + advice)
	}
	return errors.New("the kind " + strconv.Quote(resource.Clip(string(kind))) + " is unknown; " + suggest.Remedy(string(kind), known, advice))
}

func (s *Source) compileAttributes(p *strictjson.Problems, settings resource.SourceSettings) {
	if len(settings.Attributes) > maxAttributes {
		p.Addf("/attributes", "there can be at most %d attributes", maxAttributes)
		return
	}
	s.own = map[string]template{}
	placeholders := 0
	for _, name := range slices.Sorted(maps.Keys(settings.Attributes)) {
		t, err := s.compileAttribute(name, settings.Attributes[name])
		p.Add(strictjson.PointerTo("/attributes", name), err)
		s.own[name] = t
		placeholders += len(t.paths)
		if !slices.Contains(presetAttributes[:], name) {
			s.extensions = append(s.extensions, name)
		}
	}
	if placeholders > maxPlaceholders {
		p.Addf("/attributes", "there can be at most %d placeholders in all", maxPlaceholders)
	}
}

func (s *Source) compileAttribute(name, text string) (template, error) {
	switch {
	case name == "specversion" || name == "datacontenttype":
		return template{}, errors.New("the bus sets " + name + "; remove it")
	case name != strings.ToLower(name):
		return template{}, errors.New("an attribute's name has only lower-case letters and digits")
	case text == "":
		return template{}, errors.New("this is empty; give it a value, or leave it out")
	case strings.HasPrefix(text, "$."):
		return template{}, errors.New("a path goes in angle brackets, as in <$.data.id>")
	}
	t, err := compileTemplate(text)
	if err != nil {
		return t, err
	}
	for _, p := range t.paths {
		if err := s.checkReadable(p); err != nil {
			return t, err
		}
	}
	if len(t.paths) == 0 && name == "id" {
		s.warn("/attributes/id", "every event gets the same id, so receivers and a dedupwindow take all but the first for duplicates")
	}
	return t, checkAttribute(name, t)
}

// checkAttribute refuses a name that no event can have, and so too a value that has no placeholder.
func checkAttribute(name string, t template) error {
	// What a placeholder gives is not known yet, so a value that the attribute accepts stands in for it.
	values := map[string]string{"id": "1", "source": "/", "type": "t", name: "2000-01-01T00:00:00Z"}
	if name == "source" || name == "dataschema" {
		values[name] = "/"
	}
	if len(t.paths) == 0 {
		values[name] = t.literals[0]
	}
	var attributes []event.Attribute
	for name, value := range values {
		attributes = append(attributes, event.Attribute{Name: name, Value: value})
	}
	_, err := newEvent(attributes, event.Data{})
	if input, ok := errors.AsType[*event.InputError](err); ok {
		input.Pointer = ""
	}
	return err
}

func (s *Source) checkReadable(p path) error {
	if p.root == subjectRoot && !s.preset.hasSubjects {
		return errors.New("only a NATS message has a subject; read $.data or $.headers")
	}
	for _, v := range s.verifiers {
		if p.root == headersRoot && p.query == v.header && v.hash == nil {
			return errors.New("the header " + v.header + " holds the secret, which would then be in every event; read another")
		}
	}
	return nil
}

func (s *Source) compileSplit(p *strictjson.Problems, text string) {
	split, err := parsePath(strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(text, "<"), ">"), "[*]"))
	if err == nil && split.root != dataRoot && split.root != bodyRoot {
		err = errors.New("split is the path of an array in the data, such as $.data.alerts")
	}
	p.Add("/split", err)
	s.split = &split
}

// Silent reports whether the sender shows answers to its users, so that they must have no body.
func (s *Source) Silent() bool { return s.preset.silent }
