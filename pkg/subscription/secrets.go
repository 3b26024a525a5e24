package subscription

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// maskedPath stands for a URL's path and query.
const maskedPath = "/" + webhook.Mask

const nothingStored = "nothing is stored here for ******** to keep; write the value itself"

// part is a field that may be masked.
type part struct {
	pointer string
	text    *string
}

// urls lists the sink and the token endpoint, of which a valid credential has at most one.
func (s *Subscription) urls() [2]part {
	endpoint := part{text: new(string)}
	if c := s.SinkCredential; c != nil && c.RefreshTokenEndpoint != "" {
		endpoint = part{"/sinkcredential/refreshtokenendpoint", &c.RefreshTokenEndpoint}
	} else if c != nil {
		endpoint = part{"/sinkcredential/tokenendpoint", &c.TokenEndpoint}
	}
	return [...]part{{"/sink", &s.Sink}, endpoint}
}

func credentialSecrets(c *delivery.Credential) []part {
	if c == nil {
		return nil
	}
	return []part{
		{"/sinkcredential/secret", &c.Secret},
		{"/sinkcredential/accesstoken", &c.AccessToken},
		{"/sinkcredential/refreshtoken", &c.RefreshToken},
	}
}

// unshare lets the secrets of a copy be changed without changing the original's.
func (s *Subscription) unshare() {
	s.ProtocolSettings.Headers = maps.Clone(s.ProtocolSettings.Headers)
	if c := s.ProtocolSettings.Computed; c != nil {
		s.ProtocolSettings.Computed = &Computed{Path: c.Path, Query: maps.Clone(c.Query), Headers: maps.Clone(c.Headers)}
	}
	s.SigningSecrets = slices.Clone(s.SigningSecrets)
	if s.SinkCredential != nil {
		s.SinkCredential = new(*s.SinkCredential)
	}
}

// Masked returns a copy with ******** in place of each secret, and with a SigningKey for each signing secret.
// It leaves URLs as they are.
func (s Subscription) Masked() Subscription {
	s.unshare()
	for _, headers := range s.ProtocolSettings.headerSets() {
		for name := range headers.values {
			if webhook.SecretHeader(name) {
				headers.values[name] = webhook.Mask
			}
		}
	}
	s.SigningKeys = keysOf(s.signers())
	for i := range s.SigningSecrets {
		s.SigningSecrets[i] = webhook.Mask
	}
	for _, secret := range credentialSecrets(s.SinkCredential) {
		if *secret.text != "" {
			*secret.text = webhook.Mask
		}
	}
	return s
}

// MaskedWithURLs is Masked, and also masks the path and query of the sink, computed ones included, and of the token endpoint.
// It leaves out the fingerprints, with which a reader could test guesses at a weak secret.
func (s Subscription) MaskedWithURLs() Subscription {
	s = s.Masked()
	for i := range s.SigningKeys {
		s.SigningKeys[i].Fingerprint = ""
	}
	for _, url := range s.urls() {
		*url.text = maskURL(*url.text)
	}
	if c := s.ProtocolSettings.Computed; c != nil {
		if c.Path != "" {
			c.Path = maskedPath
		}
		for name := range c.Query {
			c.Query[name] = webhook.Mask
		}
	}
	return s
}

func maskURL(text string) string {
	// The URL of a NATS server has neither a path nor a password.
	if text == "" || natssubject.IsURL(text) && !strings.Contains(text, "@") {
		return text
	}
	url, err := webhook.ParseURL(text)
	switch {
	case err != nil:
		return webhook.Mask
	case url.Target == "/":
		return text
	case url.Origin.TLS:
		return "https://" + url.Host + maskedPath
	}
	return "http://" + url.Host + maskedPath
}

func isMaskedURL(text string) bool {
	return text == webhook.Mask || strings.HasSuffix(text, maskedPath)
}

// Replacing returns s as the successor of old. It keeps old's id, name, bus, tenant and start, and refuses a change to them.
// It puts old's secret in place of each mask or fingerprint, unless that would send the secret to another origin.
// Among the signing secrets, masks keep the newest ones and all that a rotation has given an expiry.
func (s Subscription) Replacing(old Subscription) (Subscription, error) {
	var p problems
	for _, fixed := range [...]struct{ name, written, stored string }{
		{"name", s.Name, cmp.Or(old.Name, old.ID)},
		{"bus", s.Bus, cmp.Or(old.Bus, defaultBus)},
		{"tenant", s.Tenant, cmp.Or(old.Tenant, s.Tenant)},
		{"start", s.Start, cmp.Or(old.Start, defaultStart)},
	} {
		if fixed.written != "" && fixed.written != fixed.stored {
			p.Addf("/"+fixed.name, "%s cannot change from %q; leave it out, or make a new subscription", fixed.name, fixed.stored)
		}
	}
	if old.Tenant == "" && s.Tenant != "" {
		p.Addf("/tenant", "tenant cannot change, and this subscription has none; leave it out, or make a new subscription")
	}
	s.ID, s.Name, s.Bus, s.Tenant, s.Start = old.ID, old.Name, old.Bus, old.Tenant, old.Start
	if s.ProtocolSettings.Mode != delivery.Batch && s.Delivery.Batch == old.Delivery.Batch {
		s.Delivery.Batch = Batch{} // left over from what was read
	}
	if settings := &s.ProtocolSettings; settings.Mode != delivery.Binary && settings.HeaderEncoding == old.ProtocolSettings.HeaderEncoding {
		settings.HeaderEncoding = "" // left over too
	}

	s.unshare()
	if s.restoreURLs(&old) {
		s.restoreSecrets(&old)
		s.refuseMasks(&p, nothingStored)
		s.restoreSigners(&p, old.signers())
	} else {
		const reason = "******** keeps nothing when the origin of the sink or of the token endpoint changes; write the value again"
		s.refuseMasks(&p, reason)
		s.refuseSigningReferences(&p, reason)
		if len(p) == 0 {
			s.restoreSigners(&p, old.signers()) // Those that are written again keep their expiries.
		}
	}
	if err := p.Err(); err != nil {
		return Subscription{}, err
	}
	return s, nil
}

// restoreURLs resolves masked paths, and reports whether secrets would go nowhere new.
func (s *Subscription) restoreURLs(old *Subscription) (sameOrigins bool) {
	sameOrigins = true
	for i, url := range s.urls() {
		stored := *old.urls()[i].text
		if *url.text == webhook.Mask && stored != "" {
			*url.text = stored
		}
		next, err := webhook.ParseURL(*url.text)
		previous, _ := webhook.ParseURL(stored)
		switch {
		case *url.text == "":
		case natssubject.IsURL(*url.text):
			sameOrigins = sameOrigins && natssubject.SameServer(*url.text, stored)
		case err != nil || next.Origin != previous.Origin:
			sameOrigins = false
		case next.Target == maskedPath:
			*url.text = stored
		}
	}
	return sameOrigins
}

func (s *Subscription) restoreSecrets(old *Subscription) {
	for i, headers := range s.ProtocolSettings.headerSets() {
		for name, stored := range old.ProtocolSettings.headerSets()[i].values {
			for written, text := range headers.values {
				if text == webhook.Mask && strings.EqualFold(written, name) {
					headers.values[written] = stored
				}
			}
		}
	}
	if c, stored := s.ProtocolSettings.Computed, old.ProtocolSettings.Computed; c != nil && stored != nil {
		c.restoreURL(stored)
	}
	if c, stored := s.SinkCredential, old.SinkCredential; c != nil && stored != nil && c.Type == stored.Type {
		for i, secret := range credentialSecrets(c) {
			if kept := *credentialSecrets(stored)[i].text; *secret.text == webhook.Mask && kept != "" {
				*secret.text = kept
			}
		}
	}
}

func (c *Computed) restoreURL(old *Computed) {
	if c.Path == maskedPath && old.Path != "" {
		c.Path = old.Path
	}
	for name, stored := range old.Query {
		if c.Query[name] == webhook.Mask {
			c.Query[name] = stored
		}
	}
}

// refuseMasks keeps a mask from ever being sent as if it were the secret.
func (s *Subscription) refuseMasks(p *problems, reason string) {
	refuse := func(pointer string) { p.Addf(pointer, "%s", reason) }
	for _, url := range s.urls() {
		if isMaskedURL(*url.text) {
			refuse(url.pointer)
		}
	}
	refuseAmong := func(pointer string, values map[string]string) {
		for _, name := range sortedKeys(values) {
			if values[name] == webhook.Mask {
				refuse(strictjson.PointerTo(pointer, name))
			}
		}
	}
	for _, headers := range s.ProtocolSettings.headerSets() {
		refuseAmong(headers.pointer, headers.values)
	}
	if c := s.ProtocolSettings.Computed; c != nil {
		if isMaskedURL(c.Path) {
			refuse(computedPathPointer)
		}
		refuseAmong(computedQueryPointer, c.Query)
	}
	for _, secret := range credentialSecrets(s.SinkCredential) {
		if *secret.text == webhook.Mask {
			refuse(secret.pointer)
		}
	}
}

// refuseSigningReferences is refuseMasks for the signing secrets, where a fingerprint is as good as a mask.
func (s *Subscription) refuseSigningReferences(p *problems, reason string) {
	for i, secret := range s.SigningSecrets {
		if webhook.IsReference(secret) {
			p.Addf("/signingsecrets/"+strconv.Itoa(i), "%s", strings.Replace(reason, webhook.Mask, secret, 1))
		}
	}
}
