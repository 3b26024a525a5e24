package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/event"
)

// An inputEvent is an event, and where the user wrote it.
type inputEvent struct {
	event.Event
	origin input.Value
}

// An eventSource is where send and test get their events: from files, or one from flags.
type eventSource struct {
	typ, source, id, subject, contentType string
	attributes                            []string
	data                                  string
	// tenant is given to each event, wherever that is from.
	tenant string

	fromFlags bool
	selection
}

// eventFlags make an event, and so cannot be given along with files.
var eventFlags = []string{"type", "source", "id", "subject", "data", "content-type", "attribute"}

func (s *eventSource) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVarP(&s.typ, "type", "t", "", "make an event of this `type`, in place of reading files")
	f.StringVarP(&s.source, "source", "s", "eventbus/cli", "its source, a `URI`")
	f.StringVar(&s.id, "id", "", "its `id`; by default a random one")
	f.StringVar(&s.subject, "subject", "", "its `subject`")
	f.StringVarP(&s.data, "data", "d", "", "its `data`: JSON, text, @FILE, or @- for standard input")
	f.StringVar(&s.contentType, "content-type", "", "the media `type` of the data; by default JSON if it is, else text or binary")
	f.StringArrayVarP(&s.attributes, "attribute", "a", nil, "another attribute as `name=value`; time is now unless given")
}

// choose decides between flags, files and standard input.
func (s *eventSource) choose(cmd *cobra.Command, paths []string, stdin io.Reader) (err error) {
	for _, name := range eventFlags {
		switch {
		case !cmd.Flags().Changed(name):
		case len(paths) > 0:
			return misuse("--%s makes an event from flags, so it cannot go with the file %s; to use that as the data, write --data @%[2]s", name, paths[0])
		case s.typ == "":
			return misuse("an event from flags needs --type, such as --type order.paid")
		default:
			s.fromFlags, s.once = true, true
			return nil
		}
	}
	if len(paths) == 0 {
		if terminal.IsTerminal(stdin) {
			return misuse("there is no event: name a file, pipe some in, or make one with --type and --data")
		}
		paths = []string{"-"}
	}
	s.selection, err = selectFiles(paths, false)
	return err
}

// events yields the events in their order, and ends after an error.
func (p *program) events(ctx context.Context, s *eventSource) iter.Seq2[inputEvent, error] {
	return func(yield func(inputEvent, error) bool) {
		if s.fromFlags {
			e, err := p.buildEvent(ctx, s)
			if err == nil {
				e, err = s.withTenant(e, input.Value{})
			}
			yield(inputEvent{Event: e}, err)
		}
		for _, file := range s.files {
			for v, err := range p.values(ctx, file) {
				var e event.Event
				if err == nil {
					e, err = parseEvent(v)
				}
				if err == nil {
					e, err = s.withTenant(e, v)
				}
				if !yield(inputEvent{e, v}, err) || err != nil {
					return
				}
			}
		}
	}
}

// withTenant refuses an event that names another tenant than the flag, since it would reach the wrong customer.
func (s *eventSource) withTenant(e event.Event, origin input.Value) (event.Event, error) {
	if s.tenant == "" {
		return e, nil
	}
	claimed, err := tenant.Claim(e, s.tenant)
	if errors.Is(err, tenant.ErrOther) {
		return e, origin.At("/"+tenant.Extension, 0, fmt.Sprintf("the event has the tenant %.140q, and --tenant says %s; leave one out", tenant.Of(e), s.tenant))
	}
	return claimed, origin.Locate(err)
}

// parseEvent also takes an event as `tail` and `deadletters list` print it with -o json.
func parseEvent(v input.Value) (event.Event, error) {
	if v.JSON[0] != '{' {
		return event.Event{}, v.At("", 0, fmt.Sprintf("expected an event, which is an object with an id, a source and a type, not %.60s", v.JSON))
	}
	e, err := event.Parse(v.JSON)
	if err == nil {
		return e, nil
	}
	members := maps.Collect(jsonscan.Members(string(v.JSON)))
	if members["position"] != "" && members["id"] == "" && strings.HasPrefix(members["event"], "{") {
		e, err = event.Parse([]byte(members["event"]))
	}
	return e, v.Locate(err)
}

func (p *program) buildEvent(ctx context.Context, s *eventSource) (event.Event, error) {
	data, err := p.readData(ctx, s.data)
	if err != nil {
		return event.Event{}, err
	}
	contentType := s.contentType
	if contentType == "" && data != "" {
		data, contentType = guessContent(data)
	}
	attributes := []event.Attribute{
		{Name: "id", Value: cmp.Or(s.id, strings.ToLower(rand.Text()))}, {Name: "source", Value: s.source}, {Name: "type", Value: s.typ},
	}
	now := time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	for _, text := range s.attributes {
		name, value, err := pair("attribute", text)
		if err != nil {
			return event.Event{}, err
		}
		if strings.EqualFold(name, "time") {
			now = ""
		}
		attributes = append(attributes, event.Attribute{Name: name, Value: value})
	}
	for _, a := range []event.Attribute{{Name: "subject", Value: s.subject}, {Name: "time", Value: now}, {Name: "datacontenttype", Value: contentType}} {
		if a.Value != "" {
			attributes = append(attributes, a)
		}
	}
	// The content type decides what kind of data these bytes are.
	payload := event.Data{Kind: event.BinaryData, Bytes: data}
	if data == "" {
		payload.Kind = event.NoData
	}
	e, err := event.New(attributes, payload)
	if fault, ok := errors.AsType[*event.InputError](err); ok {
		if err = errors.New(fault.Detail); fault.Pointer == "/data" && s.contentType == "" {
			err = withHint(err, "check the shell's quoting, or use --data @FILE; to send it as text, add --content-type text/plain")
		}
	}
	return e, err
}

func (p *program) readData(ctx context.Context, flag string) (string, error) {
	file, isFile := strings.CutPrefix(flag, "@")
	if !isFile {
		return flag, nil
	}
	data, err := p.readAll(ctx, file, input.MaxValue)
	if errors.Is(err, errTooLarge) {
		err = fmt.Errorf("%s is far over the limit of %s for an event; send a link to large data instead", displayName(file), formatSize(event.MaxSize))
	}
	return data, err
}

// guessContent returns the media type of data, and the data as UTF-8 if a byte-order mark shows it to be text.
// What starts as an object or an array must be JSON, or a slip in it would pass as text that no filter can look into.
func guessContent(data string) (content, contentType string) {
	text, err := textfile.Decode(data)
	switch start := jsonscan.Trim(text); {
	case err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return data, "application/octet-stream"
	case strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") || jsonscan.Validate(text, event.MaxDepth) == nil:
		return start, "application/json"
	}
	return text, "text/plain; charset=utf-8"
}
