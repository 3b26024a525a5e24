package cli

import (
	"cmp"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// sourceFlags are the settings of a source that fit on a command line.
type sourceFlags struct {
	set *pflag.FlagSet

	kind, verify, start        choice
	secret                     secretFlags
	bus, tenant, split         string
	attributes                 []string
	hmac                       resource.HMACVerification
	url, stream, subject, user string
}

// add gives cmd the flags but for --bus, whose default differs between commands, and --tenant, which asks the bus for names.
func (f *sourceFlags) add(cmd *cobra.Command) {
	f.set = cmd.Flags()
	f.kind = oneOf("", string(resource.SourceGitHub), string(resource.SourceGitLab), string(resource.SourceStripe), string(resource.SourceShopify),
		string(resource.SourceSlack), string(resource.SourceStandardWebhooks), string(resource.SourceGeneric), string(resource.SourceNATS))
	f.verify, f.start = oneOf("", "hmac", "header", "basic", "bearer", "none"), oneOf("", "earliest", "latest")

	f.kind.add(cmd, "kind", "k", "the `kind` of sender: "+strings.Join(f.kind.words(), ", "))
	f.secret.add(cmd)
	f.set.StringArrayVarP(&f.attributes, "attribute", "a", nil, "set an attribute as `name=template`, such as 'type=alert.<$.data.status>'")
	f.set.StringVar(&f.split, "split", "", "make an event of each element of the array at this `path`, such as '$.data.alerts'")
	f.verify.add(cmd, "verify", "", "generic: the sender's `proof`: hmac, header, basic, bearer or none")
	f.set.StringVar(&f.hmac.Header, "header", "", "generic: the `name` of the header that holds the HMAC, or the secret itself")
	f.set.StringVar(&f.hmac.Algorithm, "algorithm", "", "generic: the HMAC's `hash`: sha256 (the default), sha1 or sha512")
	f.set.StringVar(&f.hmac.Encoding, "encoding", "", "generic: the HMAC's `encoding`: hex (the default) or base64")
	f.set.StringVar(&f.hmac.Prefix, "prefix", "", "generic: the `text` in front of the HMAC, such as sha256=")
	f.set.StringVar(&f.url, "nats-url", "", "nats: the `URL` of the server to read from")
	f.set.StringVar(&f.stream, "stream", "", "nats: the `name` of the JetStream stream")
	f.set.StringVar(&f.subject, "subject", "", "nats: read only this `subject`, which may have wildcards")
	f.start.add(cmd, "start", "", "nats: `where` to begin: earliest (the default) or latest")
	f.set.StringVar(&f.user, "user", "", "nats: the `user` whose password or seed the secret is; without one it is a token")
}

// overlay returns s with the settings that the flags change. A secret that is not empty replaces all others.
func (f *sourceFlags) overlay(s resource.SourceSettings, secret string) (_ resource.SourceSettings, err error) {
	s.Kind, s.Start = cmp.Or(resource.SourceKind(f.kind.value), s.Kind), cmp.Or(f.start.value, s.Start)
	f.copyChanged(map[string]*string{"tenant": &s.Tenant, "split": &s.Split, "nats-url": &s.URL, "stream": &s.Stream, "subject": &s.Subject})
	if s.Verify, err = f.verification(s.Verify); err != nil {
		return s, err
	}
	s.Attributes = maps.Collect(maps.All(s.Attributes))
	for _, text := range f.attributes {
		name, template, err := pair("attribute", text)
		if err != nil {
			return s, err
		}
		if s.Attributes[name] = template; template == "" {
			delete(s.Attributes, name)
		}
	}
	switch {
	case s.Kind == resource.SourceGeneric && s.Verify == resource.Verification{}:
		return s, misuse("say how the sender proves itself, with --verify hmac, header, basic, bearer or none")
	case s.Kind == resource.SourceNATS:
		s.Credential = f.credential(s.Credential, secret)
	case f.user != "":
		return s, misuse("--user is for --kind nats; for --verify basic, the secret is USER:PASSWORD")
	case secret != "":
		s.Secrets = []string{secret}
	case s.Verify.Scheme == "none" && f.verify.value != "":
		s.Secrets = nil
	}
	return s, nil
}

// copyChanged sets the target of each named flag that was given.
func (f *sourceFlags) copyChanged(targets map[string]*string) {
	for name, target := range targets {
		if flag := f.set.Lookup(name); flag.Changed {
			*target = flag.Value.String()
		}
	}
}

// verification starts afresh if --verify is given, and otherwise adjusts v.
func (f *sourceFlags) verification(v resource.Verification) (resource.Verification, error) {
	switch f.verify.value {
	case "":
	case "hmac", "header":
		if f.hmac.Header == "" {
			return v, misuse("--verify %s needs the header's name, as in --header X-Signature", f.verify.value)
		}
		if v = (resource.Verification{Header: f.hmac.Header}); f.verify.value == "hmac" {
			v = resource.Verification{HMAC: &resource.HMACVerification{}}
		}
	default:
		v = resource.Verification{Scheme: f.verify.value}
	}
	switch {
	case v.HMAC != nil:
		h := *v.HMAC
		f.copyChanged(map[string]*string{"header": &h.Header, "algorithm": &h.Algorithm, "encoding": &h.Encoding, "prefix": &h.Prefix})
		v.HMAC = &h
	case f.hmac != resource.HMACVerification{Header: f.hmac.Header}:
		return v, misuse("--algorithm, --encoding and --prefix describe an HMAC; add --verify hmac, or leave them out")
	case v.Header != "":
		v.Header = cmp.Or(f.hmac.Header, v.Header)
	case f.hmac.Header != "":
		return v, misuse("--header goes with --verify hmac or --verify header; add one, or leave it out")
	}
	return v, nil
}

// credential returns that of a NATS source, which was stored until now.
func (f *sourceFlags) credential(stored *delivery.Credential, secret string) *delivery.Credential {
	if secret == "" && !f.set.Changed("user") {
		return stored
	}
	var c delivery.Credential
	if stored != nil {
		c = *stored
	}
	f.copyChanged(map[string]*string{"user": &c.Identifier})
	switch {
	case c.Identifier != "":
		return &delivery.Credential{Type: delivery.Plain, Identifier: c.Identifier, Secret: cmp.Or(secret, c.Secret)}
	case secret != "":
		return &delivery.Credential{Type: delivery.AccessToken, AccessToken: secret}
	}
	return nil
}
