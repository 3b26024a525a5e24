package subscription

import (
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// checkNATS covers the fields of a subscription whose sink is a NATS server.
func (s *Subscription) checkNATS(p *problems) {
	if s.Sink != "" && s.Sink != webhook.Mask {
		_, err := natssubject.ParseURL(s.Sink)
		p.Add("/sink", err)
	}
	// A dry run that has no sink needs no subject either.
	if subject := s.ProtocolSettings.Subject; subject != "" {
		_, err := natssubject.Compile(subject)
		p.Add("/protocolsettings/subject", err)
	} else if s.Sink != "" {
		p.Addf("/protocolsettings/subject", "subject is required: where to publish events, such as orders.created or orders.<$.type>")
	}
	switch mode := s.ProtocolSettings.Mode; mode {
	case delivery.Structured, delivery.Binary:
	case delivery.Batch:
		p.Addf("/protocolsettings/mode", "the CloudEvents binding for NATS has no batch mode; use structured or binary")
	default:
		known := []string{string(delivery.Structured), string(delivery.Binary)}
		p.Addf("/protocolsettings/mode", "unknown mode %.40q; %s", mode, suggest.Remedy(string(mode), known, "use structured or binary"))
	}
	if s.SinkCredential != nil {
		p.Add("/sinkcredential", natssubject.CheckCredential(*s.SinkCredential))
	}
}
