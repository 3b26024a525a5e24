package subscription

import (
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/webhook"
)

// readSigningKeys sets nothing. It notes which secrets were about to expire when the subscription was read, so that it
// can still be written back once they have.
func (s *Subscription) readSigningKeys(v strictjson.Value) {
	for _, key := range gjson.Parse(v.Raw()).Array() {
		if key.Get("expires").Type == gjson.String && len(s.readAsExpiring) < maxSigningSecrets {
			s.readAsExpiring = append(s.readAsExpiring, key.Get("fingerprint").Str)
		}
	}
}

// restoreSigners puts stored secrets in place of the fingerprints and masks in SigningSecrets.
//
// Where a mask stands does not say which secret it means, because people put a new secret first as well as last. So the
// masks keep the newest of the secrets that the list does not name, as those of a source do.
func (s *Subscription) restoreSigners(p *problems, stored []signer) {
	named, masked := s.keptSigners(stored)
	var next []signer
	var masks int
	for i, written := range s.SigningSecrets {
		pointer := "/signingsecrets/" + strconv.Itoa(i)
		switch from, isStored := named[i]; {
		case isStored:
			kept := stored[from]
			if !webhook.IsFingerprint(written) {
				kept.secret = written
			}
			next = append(next, kept)
		case written == webhook.Mask:
			masks++
			if len(masked) > 0 {
				next, masked = append(next, stored[masked[0]]), masked[1:]
			} else if len(stored) == 0 || masks > len(stored)+len(s.readAsExpiring) {
				p.Addf(pointer, "%s", nothingStored)
			}
		case !webhook.IsFingerprint(written):
			next = append(next, signer{secret: written, fingerprint: webhook.Fingerprint(written), age: newAge})
		case !slices.Contains(s.readAsExpiring, written):
			p.Addf(pointer, "no stored secret has the fingerprint %s; take one from signingkeys, or write the secret itself", written)
		}
	}
	// These are within an overlap, and had no mask of their own.
	for _, from := range masked {
		next = append(next, stored[from])
	}
	switch {
	case len(masked) > 0 && len(next) > maxSigningSecrets:
		p.Addf("/signingsecrets", "******** also keeps the secrets that are within the overlap of a rotation, which makes %d, "+
			"and the limit is %d; write the fingerprints of those to keep in place of the masks", len(next), maxSigningSecrets)
	case len(next) == 0 && len(s.SigningSecrets) > 0 && len(*p) == 0:
		p.Addf("/signingsecrets", "every secret that this list names has expired; take a fingerprint from signingkeys, or write a secret")
	case len(next) > 0 && !slices.ContainsFunc(next, func(each signer) bool { return !each.expiring() }):
		// The update takes a rotation back. Requests must not go out unsigned when its overlap would have ended.
		next[newestFirst(next)[0]].expires = time.Time{}
	}
	s.setSigners(next)
}

// keptSigners returns indexes into stored. named has one for each place in SigningSecrets that holds a stored secret or
// its fingerprint. masked has those that the masks keep, in the stored order.
func (s *Subscription) keptSigners(stored []signer) (named map[int]int, masked []int) {
	named = map[int]int{}
	unnamed := newestFirst(stored)
	masks := 0
	for i, written := range s.SigningSecrets {
		if written == webhook.Mask {
			masks++
			continue
		}
		if from := slices.IndexFunc(stored, func(each signer) bool { return each.secret == written || webhook.SameSecret(each.fingerprint, written) }); from >= 0 {
			named[i] = from
			unnamed = slices.DeleteFunc(unnamed, func(j int) bool { return j == from })
		}
	}
	for rank, from := range unnamed {
		// A file that has one mask for "the secret" must not end an overlap that began after it was written.
		if rank < masks || masks > 0 && stored[from].expiring() {
			masked = append(masked, from)
		}
	}
	slices.Sort(masked)
	return named, masked
}
