package source

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

// tolerance is how far a signed time may be from ours, either way.
const tolerance = 5 * time.Minute

// An Unverified says why a request is not taken to be the sender's.
type Unverified struct {
	// Cause is resource.RefusedSignature or resource.RefusedTimestamp.
	Cause  resource.RefusalCause
	Detail string
}

func (u *Unverified) Error() string { return u.Detail }

func badSignature(format string, args ...any) error {
	return &Unverified{resource.RefusedSignature, fmt.Sprintf(format, args...)}
}

// A verifier is a scheme with the secrets that it can use.
type verifier struct {
	scheme
	// digests are of the secrets that are sent as they are. Comparing digests hides a secret's length too.
	digests [][sha256.Size]byte
	// macs hold keyed hashes, one pool for each secret, because setting a key costs as much as a small body.
	macs []*sync.Pool
}

func (v *verifier) addSecret(secret string) (err error) {
	key := []byte(secret)
	if v.key != nil {
		if key, err = v.key(secret); err != nil {
			return err
		}
	}
	if newHash := v.hash; newHash != nil {
		v.macs = append(v.macs, &sync.Pool{New: func() any { return hmac.New(newHash, key) }})
	} else {
		v.digests = append(v.digests, sha256.Sum256(key))
	}
	return nil
}

// A Claim is what the headers of a request say about its body. The zero Claim holds for any body.
type Claim struct {
	verifier   *verifier
	preamble   string
	signatures [][]byte
}

// Admit checks all that the headers alone can show, so that most bad requests are refused before their body is read.
// The error is an *Unverified.
func (s *Source) Admit(header http.Header, now time.Time) (Claim, error) {
	if s.Open() {
		return Claim{}, nil
	}
	var failure error
	for i := range s.verifiers {
		v := &s.verifiers[i]
		// A GitLab source whose secret is no signing key must say what is wrong with the token.
		if len(header[v.header]) == 0 || len(v.macs)+len(v.digests) == 0 {
			continue
		}
		claim, err := v.admit(header, now)
		if err == nil {
			return claim, nil
		}
		failure = err
	}
	if failure == nil {
		failure = badSignature("the request has no header %s; give the sender this source's secret, and check that the source is of the sender's kind", s.proofHeader())
	}
	return Claim{}, failure
}

// Open reports whether the source takes a webhook from anyone.
func (s *Source) Open() bool { return len(s.verifiers) == 0 }

func (s *Source) proofHeader() string { return s.verifiers[0].header }

// Challenge returns the WWW-Authenticate of a refusal. Some senders give a password only when they are asked for it.
func (s *Source) Challenge() string {
	scheme := "Signature"
	if !s.Open() && s.verifiers[0].hash == nil && s.verifiers[0].prefix != "" {
		scheme = strings.TrimSpace(s.verifiers[0].prefix)
	}
	return scheme + ` realm="` + s.name + `"`
}

func (v *verifier) admit(header http.Header, now time.Time) (Claim, error) {
	proofs, signedTime := v.readProofs(header)
	if len(proofs) == 0 {
		return Claim{}, badSignature("the header %s is not in the form that this source expects; check the source's kind, or its verify", v.header)
	}
	if v.hash == nil {
		if !slices.ContainsFunc(proofs, v.isSecret) {
			return Claim{}, badSignature("the header %s holds none of this source's secrets; set the same secret here and at the sender", v.header)
		}
		return Claim{}, nil
	}
	claim := Claim{verifier: v, signatures: proofs}
	if v.preamble == "" {
		return claim, nil
	}
	if v.timeHeader != "" {
		signedTime = header.Get(v.timeHeader)
	}
	if err := checkTime(signedTime, now); err != nil {
		return Claim{}, err
	}
	// The id goes in last, since it may itself hold "{time}".
	claim.preamble = strings.Replace(strings.Replace(v.preamble, "{time}", signedTime, 1), "{id}", header.Get(v.idHeader), 1)
	return claim, nil
}

// readProofs passes over the entries that it cannot read, which are those of other versions of a scheme.
func (v *verifier) readProofs(header http.Header) (proofs [][]byte, signedTime string) {
	entries := header[v.header]
	if v.separator != "" {
		entries = strings.Split(strings.Join(entries, v.separator), v.separator)
	}
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		if text, ok := strings.CutPrefix(entry, v.timePrefix); ok && v.timePrefix != "" {
			signedTime = text
		}
		if len(entry) <= len(v.prefix) || !strings.EqualFold(entry[:len(v.prefix)], v.prefix) {
			continue
		}
		if proof, err := v.decode(strings.TrimSpace(entry[len(v.prefix):])); err == nil {
			proofs = append(proofs, proof)
		}
	}
	return proofs, signedTime
}

func (v *verifier) isSecret(proof []byte) bool {
	sent := sha256.Sum256(proof)
	return slices.ContainsFunc(v.digests, func(digest [sha256.Size]byte) bool { return hmac.Equal(digest[:], sent[:]) })
}

func checkTime(text string, now time.Time) error {
	seconds, err := strconv.ParseUint(text, 10, 40)
	if err != nil {
		return &Unverified{resource.RefusedTimestamp, "the request lacks the time at which it was signed, in seconds since 1970; check that the source is of the sender's kind"}
	}
	if signed := time.Unix(int64(seconds), 0); now.Sub(signed).Abs() > tolerance {
		return &Unverified{resource.RefusedTimestamp, fmt.Sprintf(
			"the request was signed at %s, more than %d minutes from the bus's time of %s; it is a replay, or one of the two clocks is wrong",
			signed.UTC().Format(time.RFC3339), tolerance/time.Minute, now.UTC().Format(time.RFC3339))}
	}
	return nil
}

// Verify returns an *Unverified unless one of the source's secrets has signed the body, as it was sent.
func (c Claim) Verify(body []byte) error {
	if c.verifier == nil {
		return nil
	}
	for _, pool := range c.verifier.macs {
		mac := pool.Get().(hash.Hash)
		_, _ = io.WriteString(mac, c.preamble) // Writing to a hash cannot fail.
		mac.Write(body)
		sum := mac.Sum(nil)
		mac.Reset()
		pool.Put(mac)
		if slices.ContainsFunc(c.signatures, func(signature []byte) bool { return hmac.Equal(signature, sum) }) {
			return nil
		}
	}
	return badSignature("the signature in %s fits none of this source's secrets; set the same secret here and at the sender, and let no proxy change the body", c.verifier.header)
}

// Delivery returns what the sender calls a request, if its headers tell.
func (s *Source) Delivery(header http.Header) string {
	for _, t := range s.preset.attributes.id {
		if t.paths[0].root == headersRoot && header.Get(t.paths[0].query) != "" {
			return header.Get(t.paths[0].query)
		}
	}
	return ""
}
