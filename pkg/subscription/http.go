package subscription

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// Reply says where the events go that a sink answers with.
type Reply struct {
	Bus string `json:"bus"`
}

// Computed holds the parts of a request that come from the event, as templates such as /users/<$.data.id>.
type Computed struct {
	Path    string            `json:"path,omitempty"`
	Query   map[string]string `json:"query,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// checkHTTP covers the fields of a subscription whose sink is a webhook.
func (s *Subscription) checkHTTP(p *problems) {
	if isNATSURL(s.Sink) {
		p.addf("/sink", "this is the URL of a NATS server; set protocol to NATS")
	} else if s.Sink != "" && s.Sink != webhook.Mask {
		_, err := webhook.ParseURL(s.Sink)
		p.add("/sink", err)
	}
	s.ProtocolSettings.check(p, s.SinkCredential != nil)
	if s.SinkCredential != nil {
		p.add("/sinkcredential", s.SinkCredential.Validate())
	}
	if len(s.SigningSecrets) > maxSigningSecrets {
		p.addf("/signingsecrets", "there can be at most %d signing secrets; remove those that no receiver uses", maxSigningSecrets)
	}
	for i, secret := range s.SigningSecrets {
		if _, err := webhook.SigningKey(secret); err != nil && secret != webhook.Mask {
			p.add("/signingsecrets/"+strconv.Itoa(i), err)
		}
	}
}

var modes = []string{string(delivery.Structured), string(delivery.Binary), string(delivery.Batch)}

func (settings *ProtocolSettings) check(p *problems, hasCredential bool) {
	p.add("/protocolsettings/method", webhook.CheckMethod(settings.Method))
	if mode := string(settings.Mode); !slices.Contains(modes, mode) {
		p.addf("/protocolsettings/mode", "unknown mode %.40q; %s", mode, suggest.Remedy(mode, modes, "use structured, binary or batch"))
	}
	settings.checkHeaderEncoding(p)
	if len(settings.Headers) == 0 {
		return
	}
	size, spellings := 0, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(settings.Headers)) {
		size += len(name) + len(settings.Headers[name])
		if err := webhook.CheckHeader(name, settings.Headers[name], hasCredential); err != nil {
			p.add(headerPointer(name), err)
		} else if other, repeated := spellings[strings.ToLower(name)]; repeated {
			p.addf(headerPointer(name), "%s and %s are the same header; remove one", other, name)
		}
		spellings[strings.ToLower(name)] = name
	}
	if len(settings.Headers) > maxHeaders || size > maxHeaderBytes {
		p.addf("/protocolsettings/headers", "there can be at most %d headers, of %d KiB in all", maxHeaders, maxHeaderBytes>>10)
	}
}

func (settings *ProtocolSettings) checkHeaderEncoding(p *problems) {
	const pointer = "/protocolsettings/headerencoding"
	switch encoding := settings.HeaderEncoding; {
	case encoding == "":
	case encoding != delivery.NoEncoding:
		p.addf(pointer, "unknown headerencoding %.40q; use percent or none", encoding)
	case settings.Mode != delivery.Binary:
		p.addf(pointer, "headerencoding has no effect in this mode; set protocolsettings.mode to binary, or remove it")
	}
}

func headerPointer(name string) string { return pointerTo("/protocolsettings/headers", name) }
