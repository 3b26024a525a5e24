package natssink

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/webhook"
)

// A session is all that a connection is set up with. Only publishers with equal sessions may use the same one.
type session struct {
	server             webhook.Origin
	login              natssubject.Login
	identifier, secret string
	jetStream          bool
}

func newSession(server webhook.Origin, t Target) session {
	s := session{server: server, login: natssubject.LoginOf(t.Credential), jetStream: t.JetStream}
	if c := t.Credential; c != nil {
		s.identifier, s.secret = c.Identifier, cmp.Or(c.Secret, c.AccessToken)
	}
	return s
}

// signIn is the nats.Option for the credential.
func (s session) signIn(o *nats.Options) error {
	switch s.login {
	case natssubject.Anonymous:
	case natssubject.Token:
		o.Token = s.secret
	case natssubject.Password:
		o.User, o.Password = s.identifier, s.secret
	case natssubject.NKey:
		return nats.Nkey(s.identifier, s.sign)(o)
	case natssubject.JWT:
		return nats.UserJWT(func() (string, error) { return s.identifier, nil }, s.sign)(o)
	}
	return nil
}

func (s session) sign(nonce []byte) ([]byte, error) {
	key, err := nkeys.FromSeed([]byte(s.secret))
	if err != nil {
		return nil, errors.New("the seed in sinkcredential.secret fails its checksum; copy it again")
	}
	defer key.Wipe()
	return key.Sign(nonce)
}

// excerpt makes what a server said fit to be stored and shown: short, printable, and without the secret.
func (s session) excerpt(text string) string {
	if s.secret != "" {
		quoted, _ := json.Marshal(s.secret) // A string always encodes.
		text = strings.NewReplacer(string(quoted[1:len(quoted)-1]), webhook.Mask, s.secret, webhook.Mask).Replace(text)
	}
	return resource.Clip(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text))
}
