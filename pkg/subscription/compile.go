package subscription

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/computed"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/transform"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxOrderKey bounds the memory that a blocked key takes. A longer value is replaced by its digest.
const maxOrderKey = 128

// Compiled is a valid subscription, ready to run. It is immutable and safe for concurrent use.
type Compiled struct {
	Filter      *dialects.Filter // with the subscription's tenant, source and types
	Warnings    []dialects.Warning
	Target      delivery.Target
	Retry       delivery.Retry
	Concurrency int
	RateLimit   float64
	BatchSize   int // 0 unless the mode is batch
	BatchWait   time.Duration

	transformer *transform.Transformer // nil if there is none
	orderBy     *eventpath.Path        // nil if unordered, or if all events share one order
	ordered     bool
	computed    *computed.Templates   // nil if nothing is computed
	subject     *natssubject.Template // nil without one
}

// Compile checks everything about a subscription. The error is an *event.InputError, or several of them joined.
func (s Subscription) Compile() (*Compiled, error) {
	var p problems
	switch {
	case s.Sink != "" || strings.EqualFold(s.Protocol, ProtocolPull):
	case s.Protocol == ProtocolNATS:
		p.Addf("/sink", "sink is required: the server to publish events on, such as nats://example.com:4222")
	default:
		p.Addf("/sink", "sink is required: the URL to deliver events to, such as https://example.com/hook; or set protocol to PULL")
	}
	const reason = "******** only keeps a stored value in an update; write the value itself"
	s.refuseMasks(&p, reason)
	s.refuseSigningReferences(&p, reason)
	return s.compile(&p)
}

// CompileDryRun is Compile for a subscription that will send nothing: it needs no sink, and masks pass.
func (s Subscription) CompileDryRun() (*Compiled, error) { return s.compile(&problems{}) }

func (s *Subscription) compile(p *problems) (*Compiled, error) {
	s.fillDefaults()
	s.check(p)
	settings, d := s.ProtocolSettings, s.Delivery
	c := &Compiled{
		Target: delivery.Target{
			URL: s.Sink, Method: settings.Method, Headers: settings.Headers, Mode: settings.Mode, HeaderEncoding: settings.HeaderEncoding,
			Timeout: time.Duration(d.Timeout), Credential: s.SinkCredential, SigningSecrets: s.SigningSecrets,
			SigningExpiries: s.signingExpiries(), RequestOrigin: settings.Handshake, RequestRate: s.requestRate(),
		},
		Retry: delivery.Retry{
			Attempts: d.Retry.Attempts, Backoff: time.Duration(d.Retry.Backoff), MaxBackoff: time.Duration(d.Retry.MaxBackoff),
			MaxAge: time.Duration(d.Retry.MaxAge), Final: d.Retry.Final,
		},
		Concurrency: d.Concurrency, RateLimit: d.RateLimit,
		BatchSize: d.Batch.Size, BatchWait: time.Duration(d.Batch.Wait),
		ordered: d.OrderBy != "", orderBy: compileOrder(p, d.OrderBy), computed: s.compileComputed(p),
	}
	if settings.Subject != "" {
		subject, _ := natssubject.Compile(settings.Subject) // check has reported any error
		c.subject = &subject
	}
	filter, err := dialects.Compile(s.Filters)
	p.Add("/filters", err)
	compileTransformer := transform.Compile
	if s.Tenant != "" {
		compileTransformer = transform.CompileForTenant
	}
	c.transformer, err = compileTransformer(s.Transformer)
	p.Add("/transformer", err)
	if err := p.Err(); err != nil {
		return nil, err
	}

	c.Filter = filter.Restrict(s.Source, s.Types).ForTenant(s.Tenant)
	c.Warnings = s.warnings(c)
	return c, nil
}

func compileOrder(p *problems, orderBy string) *eventpath.Path {
	const pointer = "/delivery/orderby"
	if orderBy == "" || orderBy == "*" {
		return nil
	}
	if len(orderBy) > maxPath {
		p.Addf(pointer, "orderby has at most %d bytes", maxPath)
		return nil
	}
	path, err := eventpath.Parse(orderBy)
	if p.Add(pointer, err); err == nil && path.HasWildcard() {
		p.Addf(pointer, "an event needs one value to be ordered by, and [*] gives several; name one element, such as [0]")
	}
	return &path
}

// Ordered reports whether the subscription has an orderby.
func (c *Compiled) Ordered() bool { return c.ordered }

// OrderKey returns a short text that is equal for events that must keep their order. It is empty for those that lack
// the value. It does not hold on to the event's memory.
func (c *Compiled) OrderKey(e event.Event) string {
	if c.orderBy == nil {
		return ""
	}
	key, _ := c.orderBy.Get(e).Text()
	if len(key) > maxOrderKey {
		digest := sha256.Sum256([]byte(key))
		return hex.EncodeToString(digest[:])
	}
	return strings.Clone(key)
}

// TransformError says which step of a transformer failed on an event. In an Evaluation it may also name a template under
// /protocolsettings that the event cannot fill in.
type TransformError struct {
	Step   string `json:"step"` // a pointer within the transformer: /define, /pipeline/2, /template or /jq
	Detail string `json:"detail"`
}

func (e *TransformError) Error() string { return "transformer step " + e.Step + ": " + e.Detail }

// Transform returns the event as the sink should get it; keep is false if jq dropped it. The error is a
// *TransformError, or ctx's.
func (c *Compiled) Transform(ctx context.Context, e event.Event) (out event.Event, keep bool, err error) {
	if c.transformer == nil {
		return e, true, nil
	}
	out, keep, err = c.transformer.Apply(ctx, e)
	if step, ok := errors.AsType[*transform.StepError](err); ok {
		err = &TransformError{Step: step.Step, Detail: step.Detail}
	}
	return out, keep, err
}

// HeavyTransform reports whether Transform runs a jq program, which may take long.
func (c *Compiled) HeavyTransform() bool { return c.transformer != nil && c.transformer.Heavy() }

// Additions returns what protocolsettings.computed adds to the request for an event as it was accepted, or nil if
// nothing is computed. After an error the event cannot be sent.
func (c *Compiled) Additions(e event.Event) (*delivery.Additions, error) {
	if c.computed == nil {
		return nil, nil
	}
	return c.computed.Fill(e)
}

// Evaluation is the outcome of a dry run. After a match, exactly one of Output and Error is set.
type Evaluation struct {
	Matched     bool                 `json:"matched"`
	Explanation dialects.Explanation `json:"explanation"`
	Warnings    []dialects.Warning   `json:"warnings"`
	Output      *event.Event         `json:"output,omitempty"`
	Error       *TransformError      `json:"error,omitempty"`
	Dropped     bool                 `json:"dropped,omitempty"` // jq chose to give no output, which is no failure
}

// Evaluate shows what the subscription would do with an event. If ctx ends first, Error says so.
func (c *Compiled) Evaluate(ctx context.Context, e event.Event) Evaluation {
	explanation, err := c.Filter.ExplainContext(ctx, e)
	result := Evaluation{Matched: explanation.Matched(), Explanation: explanation, Warnings: append([]dialects.Warning{}, c.Warnings...)}
	if err != nil {
		result.Error = &TransformError{Detail: err.Error()}
	}
	if !result.Matched {
		return result
	}
	out, keep, err := c.Transform(ctx, e)
	failure, isStep := errors.AsType[*TransformError](err)
	switch {
	case isStep:
		result.Error = failure
	case err != nil:
		result.Error = &TransformError{Detail: err.Error()}
	case !keep:
		result.Dropped, result.Error = true, &TransformError{Step: "/jq", Detail: "the program gave no output, so the event is dropped"}
	default:
		if result.Error = c.checkTemplates(e); result.Error == nil {
			result.Output = &out
		}
	}
	return result
}

// checkTemplates says why an event cannot fill in the sink's address, or returns nil.
func (c *Compiled) checkTemplates(e event.Event) *TransformError {
	if _, err := c.Additions(e); err != nil {
		return &TransformError{Step: computedPointer, Detail: err.Error()}
	}
	if c.subject == nil {
		return nil
	}
	if _, err := c.subject.Subject(e); err != nil {
		return &TransformError{Step: "/protocolsettings/subject", Detail: err.Error()}
	}
	return nil
}
