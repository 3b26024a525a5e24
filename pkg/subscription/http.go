package subscription

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/computed"
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
)

const (
	headersPointer         = "/protocolsettings/headers"
	computedPointer        = "/protocolsettings/computed"
	computedPathPointer    = computedPointer + "/path"
	computedQueryPointer   = computedPointer + "/query"
	computedHeadersPointer = computedPointer + "/headers"
)

// Reply says where the events go that a sink answers with.
type Reply struct {
	Bus string `json:"bus"`
}

// Computed holds the parts of a request that come from the event, as templates such as /users/<$.data.id>.
type Computed struct {
	Path    string            `json:"path,omitempty"`  // goes after the sink's path
	Query   map[string]string `json:"query,omitempty"` // goes after the sink's query
	Headers map[string]string `json:"headers,omitempty"`
}

// checkHTTP covers the fields of a subscription whose sink is a webhook.
func (s *Subscription) checkHTTP(p *problems) {
	if natssubject.IsURL(s.Sink) {
		p.Addf("/sink", "this is the URL of a NATS server; set protocol to NATS")
	} else if s.Sink != "" && s.Sink != webhook.Mask {
		_, err := webhook.ParseURL(s.Sink)
		p.Add("/sink", err)
	}
	s.ProtocolSettings.check(p, s.SinkCredential != nil)
	if s.Reply != nil {
		if s.Reply.Bus == "" {
			p.Addf("/reply/bus", "reply needs the bus on which to publish what the sink answers with, such as {bus: default}")
		}
		checkName(p, "/reply/bus", s.Reply.Bus)
	}
	if s.SinkCredential != nil {
		p.Add("/sinkcredential", s.SinkCredential.Validate())
	}
	if len(s.SigningSecrets) > maxSigningSecrets {
		p.Addf("/signingsecrets", "there can be at most %d signing secrets; remove those that no receiver uses", maxSigningSecrets)
	}
	for i, secret := range s.SigningSecrets {
		if _, err := webhook.SigningKey(secret); err != nil && !webhook.IsReference(secret) {
			p.Add("/signingsecrets/"+strconv.Itoa(i), err)
		}
	}
}

var modes = []string{string(delivery.Structured), string(delivery.Binary), string(delivery.Batch)}

func (settings *ProtocolSettings) check(p *problems, hasCredential bool) {
	p.Add("/protocolsettings/method", webhook.CheckMethod(settings.Method))
	if mode := string(settings.Mode); !slices.Contains(modes, mode) {
		p.Addf("/protocolsettings/mode", "unknown mode %.40q; %s", mode, suggest.Remedy(mode, modes, "use structured, binary or batch"))
	}
	settings.checkHeaderEncoding(p)
	if settings.Handshake != "" {
		p.Add("/protocolsettings/handshake", webhook.CheckRequestOrigin(settings.Handshake))
	}
	if settings.Computed != nil && settings.Mode == delivery.Batch {
		p.Addf(computedPointer, "a batch has one URL for all its events; set protocolsettings.mode to structured or binary, or remove computed")
	}
	settings.checkHeaders(p, hasCredential)
}

// A headerSet is the fixed or the computed headers.
type headerSet struct {
	pointer string
	values  map[string]string
}

func (settings *ProtocolSettings) headerSets() [2]headerSet {
	sets := [...]headerSet{{headersPointer, settings.Headers}, {computedHeadersPointer, nil}}
	if settings.Computed != nil {
		sets[1].values = settings.Computed.Headers
	}
	return sets
}

func (settings *ProtocolSettings) checkHeaders(p *problems, hasCredential bool) {
	spellings := map[string]string{}
	for _, set := range settings.headerSets() {
		size := 0
		for _, name := range sortedKeys(set.values) {
			size += len(name) + len(set.values[name])
			pointer, err := strictjson.PointerTo(set.pointer, name), webhook.CheckHeader(name, set.values[name], hasCredential)
			switch other, repeated := spellings[strings.ToLower(name)]; {
			case err != nil:
				p.Add(pointer, err)
			case repeated:
				p.Addf(pointer, "%s and %s are the same header; remove one", other, name)
			case settings.Handshake != "" && strings.EqualFold(name, webhook.OriginHeader):
				p.Addf(pointer, "the header %s cannot be set: handshake sets it; remove one of the two", name)
			case set.pointer == computedHeadersPointer && strings.EqualFold(name, "User-Agent"):
				p.Addf(pointer, "the header %s cannot be computed; set it in protocolsettings.headers", name)
			}
			spellings[strings.ToLower(name)] = name
		}
		if len(set.values) > maxHeaders || size > maxHeaderBytes {
			p.Addf(set.pointer, "there can be at most %d headers, of %d KiB in all", maxHeaders, maxHeaderBytes>>10)
		}
	}
}

// compileComputed returns nil if nothing is computed.
func (s *Subscription) compileComputed(p *problems) *computed.Templates {
	c := s.ProtocolSettings.Computed
	if c == nil {
		return nil
	}
	sink, _ := webhook.ParseURL(s.Sink) // checkHTTP reports a bad one, and a dry run needs none.
	templates, err := computed.Compile(sink, c.Path, c.Query, c.Headers)
	p.Add(computedPointer, err)
	return templates
}

// requestRate returns the requests a minute that the handshake asks for, or 0 for no particular number.
func (s *Subscription) requestRate() int {
	if s.ProtocolSettings.Handshake == "" {
		return 0
	}
	return int(math.Ceil(s.Delivery.RateLimit * 60))
}

func (settings *ProtocolSettings) checkHeaderEncoding(p *problems) {
	const pointer = "/protocolsettings/headerencoding"
	switch encoding := settings.HeaderEncoding; {
	case encoding == "":
	case encoding != delivery.NoEncoding:
		p.Addf(pointer, "unknown headerencoding %.40q; use percent or none", encoding)
	case settings.Mode != delivery.Binary:
		p.Addf(pointer, "headerencoding has no effect in this mode; set protocolsettings.mode to binary, or remove it")
	}
}
