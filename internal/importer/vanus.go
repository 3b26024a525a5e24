package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/filter/vanuscel"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A Vanus subscription comes as vsctl prints it, with names in snake case and enumerations as numbers, or in protobuf's
// JSON, with names in camel case, enumerations by name and long numbers in quotes.

func isVanus(n node) bool {
	return isVanusMessage(n) || n.hasAny("eventbus", "eventbus_id", "eventbusId", "namespace_id", "namespaceId", "disable",
		"sink_credential", "sinkCredential", "protocol_settings", "protocolSettings")
}

// isVanusMessage reports whether n is a request or an answer of Vanus's API that wraps subscriptions. What
// `eventbus subscriptions list` prints has a status beside each.
func isVanusMessage(n node) bool { return n.hasAny("subscription") && !n.hasAny("status", "sink") }

func (im *Importer) readVanus(n node) {
	switch wrapped := n.get("subscription"); {
	case !isVanusMessage(n):
		im.readVanusSubscription(n)
	case wrapped.isList():
		im.each(wrapped, (*Importer).readVanusSubscription)
	default:
		im.readVanusSubscription(wrapped)
	}
}

func (im *Importer) readVanusSubscription(n node) {
	d := im.begin(n)
	if n.empty() {
		d.fail(n, "the subscription is empty")
		return
	}
	d.fields(n, "sink", "name", "description", "disable", "source", "types", "filters", "transformer", "config", "protocol",
		"protocol_settings", "sink_credential", "eventbus", "eventbus_id", "namespace_id", "id", "offsets", "created_at", "updated_at")
	d.name = cmp.Or(d.text(n.get("name")), d.text(n.get("id")))
	d.disabled = d.flag(n.get("disable"))
	d.setDescription(n.get("description"))

	// Since version 0.7 a subscription has its eventbus's id in place of the name.
	d.bus = d.text(n.get("eventbus"))
	d.scope = cmp.Or(d.bus, d.text(n.get("eventbus_id")))
	if d.scope != "" {
		d.stream = "the eventbus " + d.scope
	}
	if id := n.get("eventbus_id"); id.present() && d.bus == "" && d.options.Bus == "" {
		d.warn(id, "the eventbus's name is not in the file, so this reads the bus default; --bus names another")
	}

	d.out.Source = d.text(n.get("source"))
	if types := n.get("types"); !types.empty() {
		d.out.Types = []byte(types.raw)
		d.check(types, output{Types: d.out.Types}, "")
	}
	d.out.Filters = vanusFilters.filters(d, n.get("filters"))
	d.vanusTransformer(n.get("transformer"))
	d.vanusSink(n)
	d.vanusConfig(n.get("config"))
	if offsets := n.get("offsets"); !offsets.empty() {
		d.warn(offsets, "not carried over: they are places in Vanus's log, so let it deliver its backlog first")
	}
}

// enumeration returns the name of a value that is given by its number or by its name, with or without the prefix.
func (d *draft) enumeration(n node, prefix string, names ...string) string {
	text := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(d.text(n)), "-", "_"), prefix)
	for number, name := range names {
		if text == name || n.digits() == strconv.Itoa(number) {
			return name
		}
	}
	if text != "" {
		d.fail(n, "expected one of %s, or its number from 0", strings.Join(names, ", "))
	}
	return names[0]
}

var vanusFilters = filterSyntax{
	checkKey:    (*draft).checkVanusPath,
	expressions: map[string]func(*draft, node) filter{"sql": (*draft).vanusSQL, "cel": (*draft).vanusCEL},
}

var (
	quotedKey      = regexp.MustCompile(`\[(?:'[^']*'|"[^"]*")\]`)
	fractionInText = regexp.MustCompile(`^-?\d*\.\d+$`)
)

// checkVanusPath reports a key that reads something else here. In Vanus what follows "data." is JSONPath.
func (d *draft) checkVanusPath(key string, at node) {
	switch path := quotedKey.ReplaceAllString(key, ""); {
	case key == "data":
		d.warn(at, "Vanus tests the bytes of the payload, and here an object or an array has no text, so fewer events may pass")
	case !strings.HasPrefix(key, "data.") && key != strings.ToLower(key):
		d.warn(at, "Vanus finds no attribute with a capital in its name, and here case is ignored, so more events may pass")
	case strings.HasPrefix(key, "data["):
		d.warn(at, `Vanus reads the data only after "data.", so this found nothing there, and more events may pass here`)
	case strings.Contains(strings.ReplaceAll(path, "[*]", ""), "*"):
		d.fail(at, "* is a wildcard in Vanus and a plain character here; name the key, or write [*] for an array")
	case strings.Contains(path, "[*]"):
		d.warn(at, "in Vanus this holds only if [*] finds a single value, and here if any value passes, so more events may")
	case strings.HasPrefix(key, "data.") && fractionInText.MatchString(at.text()):
		d.warn(at, "Vanus tests a number in its shortest form, and here as it was sent, so 1.50 is not 1.5; to compare numbers, use sql")
	}
}

// vanusSQL converts an expression of the SDK's version 2.14, which evaluates both sides of AND and OR.
func (d *draft) vanusSQL(n node) filter {
	grouped := d.sdkSQL(n).SQL
	guarded := withoutShortCuts(grouped)
	if guarded != grouped {
		d.warn(n, "Vanus fails the expression if any attribute in it is missing, even beyond an OR; "+
			"the EXISTS in front keeps that, so remove it if you want those events")
	}
	return filter{SQL: guarded}
}

// testOfWords finds a test of a value's text that no number passes, however it is written.
var testOfWords = regexp.MustCompile(`string\(data[^()]*\)\.(?:startsWith|endsWith|contains)\(['"][^'"]*[^'"\d.e+-]`)

func (d *draft) vanusCEL(n node) filter {
	text, _, _ := vanuscel.Translate(n.text())
	if strings.Contains(testOfWords.ReplaceAllString(text, ""), "string(data") {
		d.warn(n, "string() gives a number of seven digits or more an exponent here, as in 1e+06; "+
			"if the value may be such a number, write string(int(…))")
	}
	f := filter{CEL: text}
	d.checkFilter(n, f)
	return f
}

func (d *draft) vanusSink(n node) {
	d.out.ProtocolSettings = asTheGoSDKSends
	switch protocol := d.enumeration(n.get("protocol"), "", "http", "aws_lambda", "gcloud_functions", "grpc"); {
	case protocol != "http":
		d.warn(n.get("sink"), "not carried over: its protocol is %s, and sinks here are plain HTTP", protocol)
	case d.text(n.get("sink")) == "":
		d.warn(n, "it has no sink")
	default:
		d.setSink(n.get("sink"))
	}
	if credential := n.get("sink_credential"); !credential.empty() {
		d.warn(credential, "not carried over: Vanus masks its secrets, so set sinkcredential if the sink needs one")
	}
	settings := n.get("protocol_settings")
	d.fields(settings, "headers")
	headers := settings.get("headers")
	switch {
	case headers.empty():
	case d.out.Sink == "":
		// They may hold a secret, which must not go to the address of --sink.
		d.warn(headers, "not carried over, since the sink is not")
	case !headers.isObject():
		d.fail(headers, "expected the names of headers and their values")
	default:
		for name, value := range headers.members() {
			if value.text() == webhook.Mask {
				d.warn(value, "not carried over: it is masked, so set the header's real value")
				continue
			}
			d.set(value, func(o *output) {
				if o.ProtocolSettings.Headers == nil {
					o.ProtocolSettings.Headers = map[string]string{}
				}
				o.ProtocolSettings.Headers[name] = value.text()
			})
		}
	}
}

func (d *draft) vanusConfig(n node) {
	d.fields(n, "rate_limit", "ordered_event", "delivery_timeout", "max_retry_attempts", "offset_type", "offset_timestamp", "disable_dead_letter")
	if rate, ok := d.count(n.get("rate_limit"), 32); ok {
		d.set(n.get("rate_limit"), func(o *output) { o.Delivery.RateLimit = rate })
	}
	if milliseconds, ok := d.count(n.get("delivery_timeout"), 32); ok {
		timeout := subscription.Duration(time.Duration(milliseconds) * time.Millisecond)
		d.set(n.get("delivery_timeout"), func(o *output) { o.Delivery.Timeout = timeout })
	}
	if retries, ok := d.count(n.get("max_retry_attempts"), 32); ok {
		d.set(n.get("max_retry_attempts"), func(o *output) { o.Delivery.Retry.Attempts = retries + 1 })
	}
	if ordered := n.get("ordered_event"); d.flag(ordered) {
		d.out.Delivery.OrderBy = "*"
		d.warn(ordered, "an event that fails is a dead letter at once there; here it is retried, and those after it wait")
	}
	if off := n.get("disable_dead_letter"); d.flag(off) {
		d.warn(off, "not carried over: dead letters are always kept")
	}
	switch kind := n.get("offset_type"); d.enumeration(kind, "", "latest", "earliest", "timestamp") {
	case "earliest":
		d.out.Start = "earliest"
	case "timestamp":
		at := n.get("offset_timestamp")
		if milliseconds, ok := d.count(at, 63); ok {
			d.set(at, func(o *output) { o.Start = time.UnixMilli(milliseconds).UTC().Format(time.RFC3339Nano) })
		} else if !at.present() {
			d.fail(kind, "there is no offset_timestamp to start from")
		}
	}
}

// otherResults says, of the commands that work on the same input in another way here, how.
var otherResults = map[string]string{
	"render_array": "Vanus leaves out an element that lacks a value, and here every element is rendered",
	"unfold_array": "Vanus takes a single value as an array of one, and here the step is then skipped",
}

func (d *draft) vanusTransformer(n node) {
	if n.empty() {
		return
	}
	d.fields(n, "pipeline", "define", "template", "template_type")
	t := &d.out.Transformer
	if define := n.get("define"); !define.empty() {
		t.Define = []byte(define.raw)
	}
	pipeline := n.get("pipeline")
	if pipeline.present() && !pipeline.isList() {
		d.fail(pipeline, "expected a list of steps")
	}
	for s := range pipeline.elements() {
		d.fields(s, "command")
		command := s.get("command")
		// Vanus skips every step that fails.
		t.Pipeline = append(t.Pipeline, step{Command: []byte(cmp.Or(command.raw, "[]")), Optional: true})
		if words := slices.Collect(command.elements()); words != nil && otherResults[strings.ToLower(words[0].text())] != "" {
			d.warn(command, "%s", otherResults[strings.ToLower(words[0].text())])
		}
	}
	d.vanusTemplate(n.get("template"), n.get("template_type"))
	d.check(n, output{Transformer: *t}, "")
}

var (
	textEscape    = regexp.MustCompile(`(?s)\\.`)
	sameEscapes   = map[string]string{`\n`: "\n", `\r`: "\r", `\t`: "\t", `\<`: `\<`, `\>`: `\>`}
	bareJSONValue = regexp.MustCompile(`[:,\[]\s*<\$`)
)

func (d *draft) vanusTemplate(template, templateType node) {
	text := d.text(template)
	kind := d.enumeration(templateType, "template_type_", "unspecified", "none", "text", "json")
	switch {
	case text == "" || kind == "none":
		return
	case kind == "unspecified" && strings.ContainsAny(text[:1], `{["`):
		kind = "json"
	case kind == "unspecified":
		kind = "text"
	}
	if kind == "json" && bareJSONValue.MatchString(text) {
		d.warn(template, "Vanus leaves out a member or an element whose value is missing, and here it is null")
	}
	if kind == "text" {
		text = textEscape.ReplaceAllStringFunc(text, func(escape string) string {
			if sameEscapes[escape] == "" {
				d.warn(template, "%s is an escape in Vanus and plain text here; write the character itself", escape)
			}
			return cmp.Or(sameEscapes[escape], escape)
		})
	}
	d.out.Transformer.Template, d.out.Transformer.TemplateType = text, kind
}
