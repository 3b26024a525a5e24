package subscription

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/transform"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// maxWarnings keeps the answer to a generated subscription readable, and what is stored with it small.
const maxWarnings = 20

// warnings lists what a valid subscription says that its author is unlikely to have meant. The parts that can give
// only a few come first, so that the limit does not hide them.
//
// Whoever may read a subscription sees its warnings, and masking leaves them as they are. So none of them quotes a
// secret, a header's value or a URL.
func (s *Subscription) warnings(c *Compiled) []dialects.Warning {
	warnings := slices.Concat(s.signingWarnings(), s.configWarnings(), s.placeholderWarnings(c.transformer.Variables()),
		s.ProtocolSettings.Computed.warnings(c.transformer.Variables()))
	for _, w := range c.Filter.Warnings() {
		w.Pointer = "/filters" + w.Pointer
		warnings = append(warnings, w)
	}
	for _, w := range c.transformer.Warnings() {
		warnings = append(warnings, dialects.Warning{Pointer: "/transformer" + w.Pointer, Column: w.Column, Detail: w.Detail})
	}
	return warnings[:min(len(warnings), maxWarnings)]
}

func (s *Subscription) signingWarnings() (warnings []dialects.Warning) {
	for i, secret := range s.SigningSecrets {
		if !webhook.IsReference(secret) && !strings.HasPrefix(secret, "whsec_") {
			warnings = append(warnings, dialects.Warning{
				Pointer: "/signingsecrets/" + strconv.Itoa(i),
				Detail: "the secret has no whsec_ in front, and is decoded from base64 all the same, so the key is not its text; " +
					"put whsec_ in front to keep this key, or, if the receiver uses the text as the key, write whsec_ and that text in base64",
			})
		}
	}
	return warnings
}

// urlVariable is a whole path segment or query value such as {id}, as API references write them.
var urlVariable = regexp.MustCompile(`[/=]\{\{?[\pL_][\pL\pN_.-]*\}\}?([/?&]|$)`)

// placeholderWarnings gives no column within what may be a secret, since a client shows the text around a column.
func (s *Subscription) placeholderWarnings(variables []string) (warnings []dialects.Warning) {
	const remedy = "nothing from the event or the environment is filled in"
	if transform.FindPlaceholder(s.Sink, variables) > 0 || urlVariable.MatchString(s.Sink) {
		warnings = append(warnings, dialects.Warning{
			Pointer: "/sink",
			Detail: "the URL seems to hold a placeholder, which is sent as it is written: " + remedy +
				"; to put a value of the event into the path or the query, use protocolsettings.computed",
		})
	}
	for _, name := range sortedKeys(s.ProtocolSettings.Headers) {
		column := transform.FindPlaceholder(s.ProtocolSettings.Headers[name], variables)
		if column == 0 {
			continue
		}
		if webhook.SecretHeader(name) {
			column = 0
		}
		warnings = append(warnings, dialects.Warning{
			Pointer: strictjson.PointerTo(headersPointer, name), Column: column,
			Detail: "the header seems to hold a placeholder, which is sent as it is written: " + remedy +
				"; to send a value of the event, move the header to protocolsettings.computed.headers",
		})
	}
	return warnings
}

// warnings finds placeholders that are written in another way than the one which is filled in.
func (c *Computed) warnings(variables []string) (warnings []dialects.Warning) {
	if c == nil {
		return nil
	}
	check := func(pointer, source string) {
		text, _ := transform.CompileSinkText(source) // The subscription is valid.
		rest := strings.Join(text.Literals, "x")
		if transform.FindPlaceholder(rest, variables) > 0 || urlVariable.MatchString("="+rest) {
			warnings = append(warnings, dialects.Warning{
				Pointer: pointer,
				Detail:  "this seems to hold a placeholder that is sent as it is written; only a path in the form <$.data.id> is filled in here",
			})
		}
	}
	check(computedPathPointer, c.Path)
	for _, name := range sortedKeys(c.Query) {
		check(strictjson.PointerTo(computedQueryPointer, name), c.Query[name])
	}
	for _, name := range sortedKeys(c.Headers) {
		check(strictjson.PointerTo(computedHeadersPointer, name), c.Headers[name])
	}
	return warnings
}
