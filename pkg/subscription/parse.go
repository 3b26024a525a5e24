package subscription

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/document"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxSize is the most bytes that a subscription may take, as it is sent and as it is stored. Every replica keeps every
// subscription in memory.
const maxSize = 256 << 10

// serverFields is room for what the server adds, so that a subscription that was read can be written back.
const serverFields = 512

// Parse reads one subscription in JSON or YAML, and fills in the defaults of all but name, bus and start. It refuses
// unknown fields and values of the wrong type; Compile checks the rest. It ignores id, version and warnings.
// The error is an *event.InputError, or several of them joined.
func Parse(body []byte) (Subscription, error) {
	if len(body) > maxSize {
		return Subscription{}, tooLarge("has", len(body))
	}
	documents, err := document.Read(body)
	switch {
	case err != nil:
		return Subscription{}, &event.InputError{Detail: err.Error()}
	case len(documents) == 0:
		return Subscription{}, &event.InputError{Detail: `the subscription is empty; the least is {"sink": "https://example.com/hook"}`}
	case len(documents) > 1:
		return Subscription{}, &event.InputError{
			Detail: fmt.Sprintf("a second document starts on line %d; send one subscription at a time", documents[1].Line)}
	}

	var s Subscription
	var p problems
	s.read(value{raw: string(documents[0].JSON), problems: &p})
	if err := p.err(); err != nil {
		return Subscription{}, err
	}
	s.fillDefaults()
	stored, err := json.Marshal(s)
	if err != nil {
		return Subscription{}, &event.InputError{Detail: err.Error()}
	}
	if size := len(stored) + serverFields; size > maxSize {
		return Subscription{}, tooLarge("would be stored as", size)
	}
	return s, nil
}

func tooLarge(verb string, size int) error {
	return &event.InputError{TooLarge: true, Detail: fmt.Sprintf(
		"the subscription %s %d bytes, and the limit is %d KiB; split it into several", verb, size, maxSize>>10)}
}

func (s *Subscription) read(v value) {
	var hasFilters bool
	readFilters := func(v value) {
		if hasFilters {
			v.refuse("filter is another name for filters; give only one of them")
		}
		hasFilters = true
		s.readFilters(v)
	}
	ignore := func(value) {}
	v.object(
		field{"name", text(&s.Name)},
		field{"bus", text(&s.Bus)},
		field{"source", s.readSource},
		field{"types", list(&s.Types, text[string])},
		field{"filters", readFilters},
		field{"transformer", rawObject(&s.Transformer)},
		field{"sink", text(&s.Sink)},
		field{"protocol", text(&s.Protocol)},
		field{"protocolsettings", s.ProtocolSettings.read},
		field{"sinkcredential", s.readCredential},
		field{"signingsecrets", list(&s.SigningSecrets, text[string])},
		field{"reply", s.readReply},
		field{"delivery", s.Delivery.read},
		field{"start", text(&s.Start)},
		field{"config", rawObject(&s.Config)},
		field{"filter", readFilters},
		field{"id", ignore}, field{"version", ignore}, field{"warnings", ignore},
	)
}

func (s *Subscription) readSource(v value) {
	if v.raw == `""` {
		v.refuse("source cannot be empty; leave it out to take events from every source")
	}
	text(&s.Source)(v)
}

func (s *Subscription) readFilters(v value) {
	switch v.kind() {
	case anObject:
		s.Filters = compact("[" + v.raw + "]")
	case aList:
		if s.Filters = compact(v.raw); string(s.Filters) == "[]" {
			s.Filters = nil
		}
	default:
		v.refuse(`expected a list of filters, such as [{"exact": {"type": "com.example.created"}}], not %s`, v.kind())
	}
}

func (s *Subscription) readCredential(v value) {
	c := &delivery.Credential{}
	v.object(
		field{"credentialtype", text(&c.Type)},
		field{"identifier", text(&c.Identifier)},
		field{"secret", text(&c.Secret)},
		field{"accesstoken", text(&c.AccessToken)},
		field{"accesstokenexpiresutc", timestamp(&c.AccessTokenExpires)},
		field{"accesstokentype", text(&c.AccessTokenType)},
		field{"refreshtoken", text(&c.RefreshToken)},
		field{"refreshtokenendpoint", text(&c.RefreshTokenEndpoint)},
		field{"tokenendpoint", text(&c.TokenEndpoint)},
		field{"scopes", list(&c.Scopes, text[string])},
		field{"audience", text(&c.Audience)},
	)
	c.Type = delivery.CredentialType(strings.ToUpper(string(c.Type)))
	s.SinkCredential = c
}

func (p *ProtocolSettings) read(v value) {
	v.object(
		field{"method", text(&p.Method)},
		field{"headers", texts(&p.Headers)},
		field{"mode", text(&p.Mode)},
		field{"headerencoding", text(&p.HeaderEncoding)},
		field{"computed", p.readComputed},
		field{"handshake", text(&p.Handshake)},
		field{"subject", text(&p.Subject)},
		field{"jetstream", optionalBoolean(&p.JetStream)},
	)
	p.Method = strings.ToUpper(p.Method)
}

func (p *ProtocolSettings) readComputed(v value) {
	var c Computed
	v.object(field{"path", text(&c.Path)}, field{"query", texts(&c.Query)}, field{"headers", texts(&c.Headers)})
	if c.Path != "" || c.Query != nil || c.Headers != nil {
		p.Computed = &c
	}
}

func (s *Subscription) readReply(v value) {
	s.Reply = &Reply{}
	v.object(field{"bus", text(&s.Reply.Bus)})
}

func (d *Delivery) read(v value) {
	v.object(
		field{"timeout", nonZero(&d.Timeout, duration)},
		field{"concurrency", nonZero(&d.Concurrency, integer)},
		field{"ratelimit", number(&d.RateLimit)},
		field{"orderby", text(&d.OrderBy)},
		field{"retry", d.Retry.read},
		field{"batch", d.Batch.read},
	)
}

func (r *Retry) read(v value) {
	v.object(
		field{"attempts", integer(&r.Attempts)},
		field{"backoff", nonZero(&r.Backoff, duration)},
		field{"maxbackoff", nonZero(&r.MaxBackoff, duration)},
		field{"maxage", nonZero(&r.MaxAge, duration)},
		field{"final", list(&r.Final, integer)},
	)
}

func (b *Batch) read(v value) {
	*b = defaultBatch
	v.object(field{"size", nonZero(&b.Size, integer)}, field{"wait", duration(&b.Wait)})
}
