package api

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/suggest"
)

// A scope is a set of rights.
type scope uint8

const (
	anyone  scope = 0
	publish scope = 1 << iota
	read
	manage
	admin = publish | read | manage
)

var scopes = map[string]scope{"publish": publish, "read": read, "admin": admin}

func (s scope) String() string {
	for name, known := range scopes {
		if s == known {
			return name
		}
	}
	return "none"
}

// names lists every scope that s includes, with spaces between them.
func (s scope) names() string {
	var included []string
	for _, one := range []scope{publish, read, admin} {
		if s&one == one {
			included = append(included, one.String())
		}
	}
	return strings.Join(included, " ")
}

// Tokens are the bearer tokens that a server accepts. With none, it needs none.
type Tokens struct {
	// Looking up a digest takes a time that says nothing about any secret.
	byDigest map[[sha256.Size]byte]scope
}

// Add takes a token written as scope:secret. A secret that is added with
// several scopes has them all. An error never repeats the secret.
func (t *Tokens) Add(token string) error {
	name, secret, found := strings.Cut(token, ":")
	name, secret = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(secret)
	granted, known := scopes[name]
	switch {
	case !found || secret == "":
		return errors.New("write a token as scope:secret, where the scope is publish, read or admin")
	case !known:
		if meant, ok := suggest.Nearest(name, []string{"publish", "read", "admin"}); ok {
			return fmt.Errorf("the scope before the colon is unknown; did you mean %q?", meant)
		}
		return errors.New("the scope before the colon must be publish, read or admin")
	case strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return errors.New("a secret may hold only printable ASCII, without spaces or quotes; make one with: openssl rand -hex 24")
	}
	if t.byDigest == nil {
		t.byDigest = map[[sha256.Size]byte]scope{}
	}
	t.byDigest[sha256.Sum256([]byte(secret))] |= granted
	return nil
}

// Len returns the number of different secrets.
func (t Tokens) Len() int { return len(t.byDigest) }

func (t Tokens) scopeOf(secret string) scope { return t.byDigest[sha256.Sum256([]byte(secret))] }
