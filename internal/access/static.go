package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

// A Digest stands for a secret. Looking one up takes a time that says nothing about any secret.
type Digest [sha256.Size]byte

// DigestOf returns the digest of a secret.
func DigestOf(secret string) Digest { return sha256.Sum256([]byte(secret)) }

// StaticTokens are those from flags and files. They have no narrowing, and never expire. The zero value has none.
type StaticTokens struct{ byDigest map[Digest]*Principal }

// Add takes a token written as scope:secret, with a name that says where. A secret that is added with several scopes has
// them all, and keeps its first name. An error never repeats the secret.
func (t *StaticTokens) Add(name, token string) error {
	before, secret, found := strings.Cut(token, ":")
	scope, secret := resource.Scope(strings.ToLower(strings.TrimSpace(before))), strings.TrimSpace(secret)
	switch unknown := checkScope(scope); {
	case !found || secret == "":
		return errors.New("write a token as scope:secret, where the scope is publish, read, consume or admin")
	case unknown != nil:
		return fmt.Errorf("before the colon, %w", unknown)
	case strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return errors.New("a secret may hold only printable ASCII, without spaces or quotes; make one with: openssl rand -hex 24")
	}
	if t.byDigest == nil {
		t.byDigest = map[Digest]*Principal{}
	}
	digest, rights := DigestOf(secret), resource.Rights{Scopes: []resource.Scope{scope}}
	if earlier := t.byDigest[digest]; earlier != nil {
		name, rights.Scopes = earlier.name, append(rights.Scopes, earlier.rights.Scopes...)
	}
	t.byDigest[digest] = NewPrincipal(name, rights, time.Time{})
	return nil
}

// Len returns the number of different secrets.
func (t StaticTokens) Len() int { return len(t.byDigest) }

// Find returns nil for a secret that is not among them.
func (t StaticTokens) Find(d Digest) *Principal { return t.byDigest[d] }
