package subscription

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// These are the values of Subscription.Protocol.
const (
	ProtocolHTTP = "HTTP" // The bus sends each event to a webhook.
	ProtocolPull = "PULL" // Workers ask for events, and there is no sink.
	ProtocolNATS = "NATS" // The bus publishes each event on a NATS server.
)

var protocols = []string{ProtocolHTTP, ProtocolPull, ProtocolNATS}

const (
	defaultLease  = Duration(time.Minute)
	defaultLeased = 1000
)

var defaultFinal = []int{
	http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
}

// fillProtocolDefaults also drops the defaults of HTTP from another protocol. They ask for nothing, and are there when
// a subscription was read and then given another protocol.
func (s *Subscription) fillProtocolDefaults() {
	s.Protocol = cmp.Or(s.Protocol, ProtocolHTTP)
	settings, d := &s.ProtocolSettings, &s.Delivery
	if s.Protocol == ProtocolPull || s.Protocol == ProtocolNATS {
		if settings.Method == http.MethodPost {
			settings.Method = ""
		}
		if len(d.Retry.Final) == 0 || slices.Equal(d.Retry.Final, defaultFinal) {
			d.Retry.Final = nil
		}
	} else {
		settings.Method = cmp.Or(settings.Method, http.MethodPost)
		if d.Retry.Final == nil {
			d.Retry.Final = slices.Clone(defaultFinal)
		}
	}
	if s.Protocol == ProtocolPull {
		if settings.Mode == delivery.Structured {
			settings.Mode = ""
		}
		d.Timeout, d.Concurrency = cmp.Or(d.Timeout, defaultLease), cmp.Or(d.Concurrency, defaultLeased)
	} else {
		settings.Mode = cmp.Or(settings.Mode, delivery.Structured)
		d.Timeout, d.Concurrency = cmp.Or(d.Timeout, defaultTimeout), cmp.Or(d.Concurrency, defaultConcurrency)
	}
}

// checkProtocol covers the fields whose meaning depends on the protocol.
func (s *Subscription) checkProtocol(p *problems) {
	switch s.Protocol {
	case ProtocolPull:
		checkRange(p, "/delivery/timeout", s.Delivery.Timeout, Duration(resource.MinLease), Duration(resource.MaxLease))
		checkRange(p, "/delivery/concurrency", s.Delivery.Concurrency, 1, resource.MaxLeased)
		s.refuseForeignFields(p)
		return
	case ProtocolNATS:
		s.refuseForeignFields(p)
		s.checkNATS(p)
	case ProtocolHTTP:
		s.refuseForeignFields(p)
		s.checkHTTP(p)
	default:
		p.Addf("/protocol", "the protocol %.40q is not supported; use HTTP (for https sinks too), PULL or NATS, in capitals", s.Protocol)
		if !slices.Contains(protocols, strings.ToUpper(s.Protocol)) {
			s.checkHTTP(p)
		}
	}
	checkRange(p, "/delivery/timeout", s.Delivery.Timeout, minDuration, maxTimeout)
	checkRange(p, "/delivery/concurrency", s.Delivery.Concurrency, 1, maxConcurrency)
}

// refuseForeignFields keeps a setting of one protocol from being ignored by another.
func (s *Subscription) refuseForeignFields(p *problems) {
	const pushed = ProtocolHTTP + " and " + ProtocolNATS
	settings := &s.ProtocolSettings
	for _, f := range [...]struct {
		pointer string
		set     bool
		home    string
	}{
		{"/sink", s.Sink != "", pushed},
		{"/sinkcredential", s.SinkCredential != nil, pushed},
		{"/signingsecrets", len(s.SigningSecrets) > 0, ProtocolHTTP},
		{"/reply", s.Reply != nil, ProtocolHTTP},
		{"/protocolsettings/mode", settings.Mode != "", pushed},
		{"/protocolsettings/method", settings.Method != "", ProtocolHTTP},
		{"/protocolsettings/headers", len(settings.Headers) > 0, ProtocolHTTP},
		{"/protocolsettings/headerencoding", settings.HeaderEncoding != "", ProtocolHTTP},
		{"/protocolsettings/computed", settings.Computed != nil, ProtocolHTTP},
		{"/protocolsettings/handshake", settings.Handshake != "", ProtocolHTTP},
		{"/protocolsettings/subject", settings.Subject != "", ProtocolNATS},
		{"/protocolsettings/jetstream", settings.JetStream != nil, ProtocolNATS},
		{"/delivery/retry/final", len(s.Delivery.Retry.Final) > 0, ProtocolHTTP},
	} {
		if f.set && !strings.Contains(f.home, s.Protocol) {
			name := f.pointer[strings.LastIndexByte(f.pointer, '/')+1:]
			p.Addf(f.pointer, "%s is for %s, and the protocol here is %s; remove it, or change protocol", name, f.home, s.Protocol)
		}
	}
}
