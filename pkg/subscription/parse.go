package subscription

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/document"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxSize is the most bytes that a subscription may take, as it is sent and as it is stored. Every replica keeps every
// subscription in memory.
const maxSize = 256 << 10

// serverFields is room for what the server adds, so that a subscription that was read can be written back.
const serverFields = 512

type problems = strictjson.Problems

// homes tells where the fields live that are often written at another level.
var homes = map[string]string{
	"method": "protocolsettings", "headers": "protocolsettings", "mode": "protocolsettings", "headerencoding": "protocolsettings",
	"computed": "protocolsettings", "handshake": "protocolsettings", "jetstream": "protocolsettings",
	"timeout": "delivery", "concurrency": "delivery", "ratelimit": "delivery", "orderby": "delivery",
	"retry": "delivery", "batch": "delivery",
	"attempts": "delivery.retry", "backoff": "delivery.retry", "maxbackoff": "delivery.retry", "maxage": "delivery.retry",
	"final": "delivery.retry", "template": "transformer", "pipeline": "transformer", "jq": "transformer",
	"exact": "filters", "prefix": "filters", "suffix": "filters", "sql": "filters", "sql92": "filters",
	"cesql": "filters", "cel": "filters", "pattern": "filters",
}

// Parse reads one subscription in JSON or YAML, and fills in the defaults of all but name, bus and start. It refuses
// unknown fields and values of the wrong type; Compile checks the rest. It ignores what the server sets.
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
	if err := strictjson.Read(string(documents[0].JSON), homes, s.read); err != nil {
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

func (s *Subscription) read(v strictjson.Value) {
	var hasFilters bool
	readFilters := func(v strictjson.Value) {
		if hasFilters {
			v.Refuse("filter is another name for filters; give only one of them")
		}
		hasFilters = true
		s.readFilters(v)
	}
	v.Object(
		strictjson.Field("name", strictjson.Text(&s.Name)),
		strictjson.Field("bus", strictjson.Text(&s.Bus)),
		strictjson.NotNull("tenant", strictjson.Checked(&s.Tenant, tenant.CheckName)),
		strictjson.Field("description", strictjson.Text(&s.Description)),
		strictjson.Field("labels", strictjson.Texts(&s.Labels)),
		strictjson.Field("source", s.readSource),
		strictjson.Field("types", strictjson.List(&s.Types, strictjson.Text[string])),
		strictjson.Field("filters", readFilters),
		strictjson.Field("transformer", strictjson.RawObject(&s.Transformer)),
		strictjson.Field("sink", strictjson.Text(&s.Sink)),
		strictjson.Field("protocol", strictjson.Text(&s.Protocol)),
		strictjson.Field("protocolsettings", s.ProtocolSettings.read),
		strictjson.Field("sinkcredential", strictjson.Credential(&s.SinkCredential)),
		strictjson.Field("signingsecrets", strictjson.List(&s.SigningSecrets, strictjson.Text[string])),
		strictjson.Field("reply", s.readReply),
		strictjson.Field("delivery", s.Delivery.read),
		strictjson.Field("start", strictjson.Text(&s.Start)),
		strictjson.Field("config", strictjson.RawObject(&s.Config)),
		strictjson.Field("filter", readFilters),
		strictjson.Field("signingkeys", s.readSigningKeys),
		strictjson.Field("id", strictjson.Ignore), strictjson.Field("version", strictjson.Ignore), strictjson.Field("warnings", strictjson.Ignore),
	)
}

func (s *Subscription) readSource(v strictjson.Value) {
	if v.Raw() == `""` {
		v.Refuse("source cannot be empty; leave it out to take events from every source")
	}
	strictjson.Text(&s.Source)(v)
}

func (s *Subscription) readFilters(v strictjson.Value) {
	switch v.Kind() {
	case strictjson.AnObject:
		s.Filters = strictjson.Compact("[" + v.Raw() + "]")
	case strictjson.AList:
		if s.Filters = strictjson.Compact(v.Raw()); string(s.Filters) == "[]" {
			s.Filters = nil
		}
	default:
		v.Refuse(`expected a list of filters, such as [{"exact": {"type": "com.example.created"}}], not %s`, v.Kind())
	}
}

func (p *ProtocolSettings) read(v strictjson.Value) {
	v.Object(
		strictjson.Field("method", strictjson.Text(&p.Method)),
		strictjson.Field("headers", strictjson.Texts(&p.Headers)),
		strictjson.Field("mode", strictjson.Text(&p.Mode)),
		strictjson.Field("headerencoding", strictjson.Text(&p.HeaderEncoding)),
		strictjson.Field("computed", p.readComputed),
		strictjson.Field("handshake", strictjson.Text(&p.Handshake)),
		strictjson.Field("subject", strictjson.Text(&p.Subject)),
		strictjson.Field("jetstream", strictjson.OptionalBoolean(&p.JetStream)),
	)
	p.Method = strings.ToUpper(p.Method)
}

func (p *ProtocolSettings) readComputed(v strictjson.Value) {
	var c Computed
	v.Object(strictjson.Field("path", strictjson.Text(&c.Path)), strictjson.Field("query", strictjson.Texts(&c.Query)), strictjson.Field("headers", strictjson.Texts(&c.Headers)))
	if c.Path != "" || c.Query != nil || c.Headers != nil {
		p.Computed = &c
	}
}

func (s *Subscription) readReply(v strictjson.Value) {
	s.Reply = &Reply{}
	v.Object(strictjson.Field("bus", strictjson.Text(&s.Reply.Bus)))
}

func (d *Delivery) read(v strictjson.Value) {
	v.Object(
		strictjson.Field("timeout", strictjson.NonZero(&d.Timeout, strictjson.Duration)),
		strictjson.Field("concurrency", strictjson.NonZero(&d.Concurrency, strictjson.Integer)),
		strictjson.Field("ratelimit", strictjson.Number(&d.RateLimit)),
		strictjson.Field("orderby", strictjson.Text(&d.OrderBy)),
		strictjson.Field("retry", d.Retry.read),
		strictjson.Field("batch", d.Batch.read),
	)
}

func (r *Retry) read(v strictjson.Value) {
	v.Object(
		strictjson.Field("attempts", strictjson.Integer(&r.Attempts)),
		strictjson.Field("backoff", strictjson.NonZero(&r.Backoff, strictjson.Duration)),
		strictjson.Field("maxbackoff", strictjson.NonZero(&r.MaxBackoff, strictjson.Duration)),
		strictjson.Field("maxage", strictjson.NonZero(&r.MaxAge, strictjson.Duration)),
		strictjson.Field("final", strictjson.List(&r.Final, strictjson.Integer)),
	)
}

func (b *Batch) read(v strictjson.Value) {
	*b = defaultBatch
	v.Object(strictjson.Field("size", strictjson.NonZero(&b.Size, strictjson.Integer)), strictjson.Field("wait", strictjson.Duration(&b.Wait)))
}
