package source

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/webhook"
)

// A scheme is one way in which a sender proves that it knows a secret. The names of its headers are canonical.
type scheme struct {
	// The header holds the proof after the prefix. With a separator it holds a list, and any entry may match.
	header, prefix, separator string
	decode                    func(string) ([]byte, error)
	// hash is nil if the proof is the secret itself, and not an HMAC.
	hash func() hash.Hash
	// key is nil if a secret's own bytes are the key.
	key func(secret string) ([]byte, error)

	// preamble is signed before the body, with the request's values in place of {id} and {time}.
	preamble string
	idHeader string
	// The time is in a header of its own, or in the entry of the list that has this prefix.
	timeHeader, timePrefix string
}

func asIs(text string) ([]byte, error) { return []byte(text), nil }

func fromBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
}

// standardWebhooks is that specification's scheme, for headers whose names begin with the given word.
func standardWebhooks(word string) scheme {
	return scheme{
		header: word + "-Signature", prefix: "v1,", separator: " ", decode: fromBase64, hash: sha256.New, key: webhook.SigningKey,
		preamble: "{id}.{time}.", idHeader: word + "-Id", timeHeader: word + "-Timestamp",
	}
}

const verifyForms = `verify is {"hmac": {"header": NAME}}, {"header": NAME}, "basic", "bearer" or "none"`

var (
	basicScheme  = scheme{header: "Authorization", prefix: "Basic ", decode: fromBase64, key: basicKey}
	bearerScheme = scheme{header: "Authorization", prefix: "Bearer ", decode: asIs}

	algorithms = map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}
	encodings  = map[string]func(string) ([]byte, error){"hex": hex.DecodeString, "base64": fromBase64}
)

func basicKey(secret string) ([]byte, error) {
	if !strings.Contains(secret, ":") {
		return nil, errors.New(`with "verify": "basic", a secret is a user name and a password with a colon between them`)
	}
	return []byte(secret), nil
}

func (s *Source) compileVerifiers(p *strictjson.Problems, settings resource.SourceSettings) {
	schemes := s.preset.schemes
	switch generic := settings.Kind == resource.SourceGeneric; {
	case generic && settings.Verify.Scheme == "none":
		if len(settings.Secrets) > 0 {
			p.Addf("/secrets", `with "verify": "none" no secret is checked; remove secrets, or say how to verify them`)
		}
		s.warn("/verify", "anyone who can reach the bus can publish through this source")
		return
	case generic:
		schemes = []scheme{genericScheme(p, settings.Verify)}
	case settings.Verify != resource.Verification{}:
		p.Addf("/verify", "the kind %s has its own way to verify; remove verify, or use the kind generic", settings.Kind)
	}
	s.checkSecrets(p, settings.Secrets)
	for _, each := range schemes {
		s.verifiers = append(s.verifiers, verifier{scheme: each})
	}
	for i, secret := range settings.Secrets[:min(len(settings.Secrets), maxSecrets)] {
		if secret != webhook.Mask {
			p.Add("/secrets/"+strconv.Itoa(i), s.addSecret(secret))
		}
	}
}

// addSecret returns an error only if none of the schemes can use the secret.
func (s *Source) addSecret(secret string) (failure error) {
	used := false
	for i := range s.verifiers {
		err := s.verifiers[i].addSecret(secret)
		used, failure = used || err == nil, cmp.Or(failure, err)
	}
	if used {
		return nil
	}
	return failure
}

func genericScheme(p *strictjson.Problems, v resource.Verification) scheme {
	switch {
	case v.Scheme == "basic":
		return basicScheme
	case v.Scheme == "bearer":
		return bearerScheme
	case v.HMAC != nil && v.Header != "":
		p.Addf("/verify/header", "give either hmac or header; the header that holds the signature goes in hmac.header")
	case v.HMAC != nil:
		return hmacScheme(p, *v.HMAC)
	case v.Header != "":
		return scheme{header: headerName(p, "/verify/header", v.Header), decode: asIs}
	case v.Scheme == "":
		p.Addf("/verify", "a generic source has to say how its sender proves itself: %s", verifyForms)
	default:
		p.Addf("/verify", "%.40q is unknown: %s", v.Scheme, verifyForms)
	}
	return scheme{}
}

func hmacScheme(p *strictjson.Problems, h resource.HMACVerification) scheme {
	s := scheme{
		header: headerName(p, "/verify/hmac/header", h.Header), prefix: h.Prefix,
		hash: algorithms[cmp.Or(h.Algorithm, "sha256")], decode: encodings[cmp.Or(h.Encoding, "hex")],
	}
	if s.hash == nil {
		p.Addf("/verify/hmac/algorithm", "the algorithm %.40q is unknown; use sha256, sha512 or sha1", h.Algorithm)
	}
	if s.decode == nil {
		p.Addf("/verify/hmac/encoding", "the encoding %.40q is unknown; use hex or base64", h.Encoding)
	}
	if len(h.Prefix) > maxHeaderName || !httpguts.ValidHeaderFieldValue(h.Prefix) {
		p.Addf("/verify/hmac/prefix", "a prefix has at most %d bytes, and no control character", maxHeaderName)
	}
	return s
}

const maxHeaderName = 128

func headerName(p *strictjson.Problems, pointer, name string) string {
	if len(name) > maxHeaderName || !httpguts.ValidHeaderFieldName(name) {
		p.Addf(pointer, "this must be the name of a header, such as X-Signature, without a colon or spaces")
	}
	return http.CanonicalHeaderKey(name)
}
