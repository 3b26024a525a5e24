package natssubject

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// These are the shapes of an NKey's seed, of a user's public NKey, and of a JWT.
var (
	seedShape    = regexp.MustCompile(`^S[A-Z2-7]{57}$`)
	userKeyShape = regexp.MustCompile(`^U[A-Z2-7]{55}$`)
	jwtShape     = regexp.MustCompile(`^eyJ[\w-]+\.([\w-]+)\.[\w-]+$`)
)

// A Login is a way to sign in to a NATS server.
type Login uint8

// The last three are all written as a PLAIN credential, and are told apart by the shape of its identifier.
const (
	Anonymous Login = iota
	Token
	Password
	NKey // The identifier is a user's public key, and the secret is its seed.
	JWT  // The identifier is a user's JWT, and the secret is its seed.
)

// LoginOf returns how a credential, which may be nil, signs in.
func LoginOf(c *delivery.Credential) Login {
	switch {
	case c == nil:
		return Anonymous
	case c.Type == delivery.AccessToken:
		return Token
	case userKeyShape.MatchString(c.Identifier):
		return NKey
	case jwtShape.MatchString(c.Identifier):
		return JWT
	}
	return Password
}

// CheckCredential refuses a credential that cannot sign in to NATS. A masked secret passes. The errors are as those of
// delivery.Credential.Validate.
func CheckCredential(c delivery.Credential) error {
	refuse := func(pointer, detail string) error { return &event.InputError{Pointer: pointer, Detail: detail} }
	if c.Type != delivery.Plain && c.Type != delivery.AccessToken {
		return refuse("/credentialtype", "for a NATS server, credentialtype must be PLAIN (a password, NKey or JWT) or ACCESSTOKEN")
	}
	login := LoginOf(&c)
	// Only HTTP Basic cannot carry a colon in a user name.
	c.Identifier = strings.ReplaceAll(c.Identifier, ":", ";")
	if err := c.Validate(); err != nil {
		return err
	}
	hasSeed, signs := seedShape.MatchString(c.Secret), login == NKey || login == JWT
	switch {
	case c.AccessTokenType != "" && !strings.EqualFold(c.AccessTokenType, "bearer"):
		return refuse("/accesstokentype", "a NATS token has no type; remove accesstokentype")
	case seedShape.MatchString(c.Identifier):
		return refuse("/identifier", "this is an NKey's seed, and identifier is not masked; put it in secret, and the user's public key or JWT here")
	case login == JWT && isBearer(c.Identifier):
		return refuse("/identifier", "this is a bearer JWT, which signs in by itself, and identifier is not masked; use a user that is no bearer")
	case signs && c.Secret != webhook.Mask && (!hasSeed || c.Secret[1] != 'U'):
		return refuse("/secret", "with a user's public key or JWT as identifier, secret is that user's seed: 58 characters that begin with SU")
	case !signs && hasSeed:
		return refuse("/identifier", "secret is an NKey's seed, which must not be sent as a password; set identifier to the user's public key or JWT")
	}
	return nil
}

// isBearer leaves a JWT that it cannot read for the server to refuse.
func isBearer(jwt string) bool {
	var claims struct {
		NATS struct {
			Bearer bool `json:"bearer_token"`
		} `json:"nats"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(jwtShape.FindStringSubmatch(jwt)[1])
	return err == nil && json.Unmarshal(payload, &claims) == nil && claims.NATS.Bearer
}
