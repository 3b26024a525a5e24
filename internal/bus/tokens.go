package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/bus/tokens"
	"github.com/eventbus/eventbus/internal/resource"
)

// HasStoredTokens reports whether a token was ever stored. It does no I/O.
func (e *Engine) HasStoredTokens() bool { return e.tokens.Used() }

// FindToken returns the principal of a stored token, which may have expired, or nil.
func (e *Engine) FindToken(ctx context.Context, d access.Digest) (*access.Principal, error) {
	return e.tokens.Find(ctx, d)
}

// CreateToken stores a token that has passed access.ParseToken, and returns it with its secret.
func (e *Engine) CreateToken(ctx context.Context, t resource.Token) (_ resource.Token, err error) {
	defer explain(&err)
	if !e.store.Upgraded() {
		return t, errNotUpgraded
	}
	t.Name = cmp.Or(t.Name, "auto:"+strings.ToLower(rand.Text()[:16]))
	t.Created, t.Creator = time.Now().UTC().Truncate(time.Millisecond), access.FromContext(ctx).Name()
	secret := tokens.NewSecret()
	if err := e.storeToken(ctx, t, access.DigestOf(secret)); err != nil {
		return t, err
	}
	e.system.Record(ctx, sysevents.Report{Type: sysevents.TokenCreated, Subject: sysevents.Subject{ID: t.Name, Tenant: t.Tenant}, Change: sysevents.Created(t)})
	t.Secret = secret
	return t, nil
}

func (e *Engine) storeToken(ctx context.Context, t resource.Token, digest access.Digest) error {
	// All who make a token at once want the same slot, and would only get in each other's way.
	if err := e.creatingToken.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.creatingToken.Release(1)
	return e.catalog.Edit(ctx, func() error {
		slot, free := e.catalog.FreeTokenSlot(time.Now())
		switch _, used := e.catalog.Size(); {
		case len(e.tokensNamed(t.Name)) > 0:
			return refusal.New(ErrConflict, "a token named %q exists: choose another name, leave it out, or revoke that token first", t.Name)
		case !free:
			return refusal.New(ErrConflict, "there are %d tokens, which is the limit: revoke some, or let them expire sooner", catalog.MaxTokens)
		// A team that has filled the catalog must not keep the operator from making tokens.
		case slot.New && used > 2*e.store.CatalogBudget():
			return e.catalogFull()
		}
		return e.catalog.PutToken(ctx, slot, t, digest[:])
	})
}

// tokensNamed returns more than one only if two replicas made them in the same moment, in which a slot also came free.
func (e *Engine) tokensNamed(name string) []*catalog.Token {
	return e.catalog.Tokens(time.Now(), func(t *catalog.Token) bool { return t.Name == name })
}

func errNoToken(name string) error {
	return refusal.New(ErrNotFound, "there is no stored token %.128q: GET /tokens lists those that have not expired, "+
		"and one from a flag or a file ends with a restart without it", name)
}

// Token returns a stored token, unless it has expired.
func (e *Engine) Token(ctx context.Context, name string) (_ resource.Token, err error) {
	defer explain(&err)
	if err := e.catalog.Current(ctx); err != nil {
		return resource.Token{}, err
	}
	found := e.tokensNamed(name)
	if len(found) == 0 {
		return resource.Token{}, errNoToken(name)
	}
	return found[0].Token, nil
}

// Tokens returns a page of the tokens that have not expired, sorted by name, and the cursor of the next page if there is
// one. A tenant that is not empty limits them to its own.
func (e *Engine) Tokens(ctx context.Context, tenant, after string, limit int) (page []resource.Token, next string, err error) {
	defer explain(&err)
	if err := e.catalog.Current(ctx); err != nil {
		return nil, "", err
	}
	found := e.catalog.Tokens(time.Now(), func(t *catalog.Token) bool { return t.Name > after && (tenant == "" || t.Tenant == tenant) })
	slices.SortFunc(found, func(a, b *catalog.Token) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range found {
		if len(page) == pageSize(limit) {
			return page, page[len(page)-1].Name, nil
		}
		page = append(page, t.Token)
	}
	return page, "", nil
}

// DeleteToken revokes a token, and returns it as it was.
func (e *Engine) DeleteToken(ctx context.Context, name string) (_ resource.Token, err error) {
	defer explain(&err)
	revoked, err := e.revokeTokens(ctx, func(t *catalog.Token) bool { return t.Name == name })
	if err == nil && len(revoked) == 0 {
		err = errNoToken(name)
	}
	if err != nil {
		return resource.Token{}, err
	}
	return revoked[0], nil
}

func (e *Engine) revokeTokens(ctx context.Context, chosen func(*catalog.Token) bool) (revoked []resource.Token, err error) {
	err = e.catalog.Edit(ctx, func() error {
		for _, t := range e.catalog.Tokens(time.Now(), chosen) {
			if err := e.catalog.DeleteToken(ctx, t); err != nil {
				return err
			}
			revoked = append(revoked, t.Token)
		}
		return nil
	})
	for _, t := range revoked {
		e.system.Record(ctx, sysevents.Report{Type: sysevents.TokenDeleted, Subject: sysevents.Subject{ID: t.Name, Tenant: t.Tenant}, Change: sysevents.Deleted(t)})
	}
	return revoked, err
}
