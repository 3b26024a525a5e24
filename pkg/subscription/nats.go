package subscription

import "strings"

func isNATSURL(text string) bool {
	scheme, _, _ := strings.Cut(text, "://")
	return strings.EqualFold(scheme, "nats") || strings.EqualFold(scheme, "tls")
}

// sameNATSServer reports whether a credential for the stored URL may go to the written one.
func sameNATSServer(written, stored string) bool { return written == stored }

// checkNATS covers the fields of a subscription whose sink is a NATS server.
func (s *Subscription) checkNATS(p *problems) {
	p.addf("/protocol", "NATS sinks are not available")
}
