package natsconn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// An Endpoint is a server and the way to sign in there. Equal ones may share a connection.
type Endpoint struct {
	server             webhook.Origin
	login              natssubject.Login
	identifier, secret string
	expires            time.Time
	field              string
}

// NewEndpoint takes a credential that is nil or has passed natssubject.CheckCredential. Errors call it by field, which
// is where the user wrote it.
func NewEndpoint(server webhook.Origin, c *delivery.Credential, field string) Endpoint {
	e := Endpoint{server: server, login: natssubject.LoginOf(c), field: field}
	if c != nil {
		e.identifier, e.secret, e.expires = c.Identifier, cmp.Or(c.Secret, c.AccessToken), c.AccessTokenExpires.UTC()
	}
	return e
}

// CheckExpiry refuses an access token whose time has passed.
func (e Endpoint) CheckExpiry() error {
	if !e.expires.IsZero() && time.Now().After(e.expires) {
		return fmt.Errorf("the access token expired at %s; update %s", e.expires.Format(time.RFC3339), e.field)
	}
	return nil
}

// signIn is the nats.Option for the credential.
func (e Endpoint) signIn(o *nats.Options) error {
	switch e.login {
	case natssubject.Anonymous:
	case natssubject.Token:
		o.Token = e.secret
	case natssubject.Password:
		o.User, o.Password = e.identifier, e.secret
	case natssubject.NKey:
		return nats.Nkey(e.identifier, e.sign)(o)
	case natssubject.JWT:
		return nats.UserJWT(func() (string, error) { return e.identifier, nil }, e.sign)(o)
	}
	return nil
}

func (e Endpoint) sign(nonce []byte) ([]byte, error) {
	key, err := nkeys.FromSeed([]byte(e.secret))
	if err != nil {
		return nil, fmt.Errorf("the seed in %s.secret fails its checksum; copy it again", e.field)
	}
	defer key.Wipe()
	return key.Sign(nonce)
}

// Excerpt makes what a server said fit to be stored and shown: short, printable, and without the secret.
func (e Endpoint) Excerpt(text string) string {
	if e.secret != "" {
		quoted, _ := json.Marshal(e.secret) // A string always encodes.
		text = strings.NewReplacer(string(quoted[1:len(quoted)-1]), webhook.Mask, e.secret, webhook.Mask).Replace(text)
	}
	return resource.Clip(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text))
}
