package delivery

import (
	"bytes"
	"encoding/json"
	"errors"
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/webhook"
)

const (
	// maxExcerpt is enough for an error message, and small enough to store with every attempt.
	maxExcerpt = 512
	// A piece of a URL this long may be a key; shorter ones are words, whose masking would garble the excerpt.
	minURLSecret = 12
)

// secrets are the texts to mask when a sink echoes them.
type secrets []string

func (s secrets) withTarget(t Target, sink webhook.URL) secrets {
	s = s.withURL(sink).with(t.SigningSecrets...).withHeaders(t.Headers)
	if c := t.Credential; c != nil {
		s = s.withCredential(*c)
	}
	return slices.Clone(s) // This drops the spare capacity.
}

func (s secrets) withHeaders(headers map[string]string) secrets {
	for name, value := range headers {
		if webhook.SecretHeader(name) {
			_, afterScheme, _ := strings.Cut(value, " ")
			s = s.with(value, afterScheme)
		}
	}
	return s
}

func (s secrets) withCredential(c Credential) secrets {
	if c.Secret != "" {
		s = s.with(c.Secret, c.basic())
	}
	return s.with(c.AccessToken, c.RefreshToken)
}

func (s secrets) withURL(u webhook.URL) secrets {
	path, query, _ := strings.Cut(u.Target, "?")
	if path != "/" {
		unescaped, _ := url.PathUnescape(path)
		s = s.with(path, unescaped)
	}
	s = s.with(query)
	for piece := range strings.FieldsFuncSeq(u.Target, func(r rune) bool { return strings.ContainsRune("/?&=", r) }) {
		if len(piece) >= minURLSecret {
			unescaped, _ := url.QueryUnescape(piece)
			s = s.with(piece, unescaped)
		}
	}
	return s
}

// with returns a list that also holds the texts, as they are and as JSON, HTML and forms would escape them.
func (s secrets) with(texts ...string) secrets {
	s = slices.Clip(s)
	for _, text := range texts {
		if text == "" {
			continue
		}
		quoted, _ := json.Marshal(text) // A string always encodes.
		forms := [...]string{
			text, string(quoted[1 : len(quoted)-1]), minimalJSON.Replace(text), strings.ReplaceAll(text, "/", `\/`),
			html.EscapeString(text), url.QueryEscape(text),
		}
		for _, form := range forms {
			if !slices.Contains(s, form) {
				s = append(s, form)
			}
		}
	}
	return s
}

var minimalJSON = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// excerpt returns the start of a body as printable text. Secrets are found before the body is cut, so that the cut
// cannot leave half of one.
func (s secrets) excerpt(body []byte, whole bool) string {
	var hidden [maxExcerpt]bool
	for _, secret := range s {
		hide(hidden[:min(len(body), maxExcerpt)], body, []byte(secret), whole)
	}
	var space [maxExcerpt + len(webhook.Mask)]byte
	out := space[:0]
	for i := 0; i < min(len(body), maxExcerpt); {
		r, size := utf8.DecodeRune(body[i:])
		before := len(out)
		switch {
		case hidden[i]:
			if i == 0 || !hidden[i-1] {
				out = append(out, webhook.Mask...)
			}
		case r == '\r':
		case r == '\n' || r == '\t' || unicode.IsGraphic(r):
			out = utf8.AppendRune(out, r)
		default:
			out = utf8.AppendRune(out, utf8.RuneError)
		}
		if len(out) > maxExcerpt {
			out = out[:before]
			break
		}
		i += size
	}
	return string(bytes.TrimSpace(out))
}

// A maskedError stands for an error whose text may quote what the other side has sent.
type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }

// Is takes the place of Unwrap, which would give the text away.
func (e *maskedError) Is(target error) bool { return errors.Is(e.cause, target) }

func (s secrets) mask(err error) error {
	return &maskedError{s.excerpt([]byte(err.Error()), true), err}
}

// hide marks each place where the secret stands in the body, or where a body that broke off ends with its start.
func hide(hidden []bool, body, secret []byte, whole bool) {
	for i := 0; i < len(hidden); i++ {
		skip := bytes.IndexByte(body[i:len(hidden)], secret[0])
		if skip < 0 {
			return
		}
		i += skip
		if rest := body[i:]; bytes.HasPrefix(rest, secret) || !whole && bytes.HasPrefix(secret, rest) {
			for j := i; j < min(i+len(secret), len(hidden)); j++ {
				hidden[j] = true
			}
		}
	}
}
