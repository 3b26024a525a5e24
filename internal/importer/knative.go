package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const knativeGroup = "eventing.knative.dev/"

func isKnative(n node) bool {
	return strings.Contains(n.get("apiVersion").text(), "knative.dev/") || n.get("kind").text() == "List" && n.hasAny("items")
}

// readKnative reads any Kubernetes object, since a manifest holds Brokers and Services beside its Triggers.
func (im *Importer) readKnative(n node) {
	kind := n.get("kind").text()
	if strings.HasSuffix(kind, "List") && n.hasAny("items") {
		if items := n.get("items"); items.present() {
			im.each(items, (*Importer).readKnative)
		}
		return
	}
	d := im.begin(n)
	d.name = n.get("metadata").get("name").text()
	switch delivery := n.get("spec").get("delivery"); {
	case kind == "" || !n.get("apiVersion").isText():
		d.fail(n, "expected a Kubernetes object, which has an apiVersion and a kind")
	case kind == "Trigger" && strings.HasPrefix(n.get("apiVersion").text(), knativeGroup):
		d.trigger(n)
	case kind == "Broker" && !delivery.empty():
		d.skip(delivery, "a Broker is not converted, so Triggers do not inherit this; copy it to those that have no delivery")
	default:
		d.skip(n, "its kind is %s, of %s, and only Knative's Triggers are converted", kind, n.get("apiVersion").text())
	}
}

func (d *draft) trigger(n node) {
	d.fields(n, "spec", "apiVersion", "kind", "metadata", "status")
	metadata, spec := n.get("metadata"), n.get("spec")
	if spec.empty() {
		d.fail(n, "the Trigger has no spec")
	}
	d.fields(spec, "broker", "brokerRef", "filter", "filters", "subscriber", "delivery")
	d.name = cmp.Or(d.name, strings.TrimSuffix(metadata.get("generateName").text(), "-"))
	d.scope = cmp.Or(d.text(metadata.get("namespace")), "default")
	ref := spec.get("brokerRef")
	d.bus = cmp.Or(d.text(ref.get("name")), d.text(spec.get("broker")), "default")
	d.stream = fmt.Sprintf("the Broker %s/%s", cmp.Or(d.text(ref.get("namespace")), d.scope), d.bus)

	d.knativeLabels(metadata.get("labels"))

	// Brokers take settings, such as the order of delivery, from annotations.
	for key, annotation := range metadata.get("annotations").members() {
		if strings.Contains(key, "knative.dev/") && key != knativeGroup+"creator" && key != knativeGroup+"lastModifier" {
			d.warn(annotation, "the annotation is not carried over")
		}
	}

	switch attributes, filters := spec.get("filter"), spec.get("filters"); {
	case filters.empty():
		d.attributesFilter(attributes)
	case !attributes.get("attributes").empty():
		d.warn(attributes, "not carried over: Knative ignores filter when there are filters")
		fallthrough
	default:
		d.out.Filters = knativeFilters.filters(d, filters)
	}
	d.out.ProtocolSettings, d.replies = asTheGoSDKSends, true
	d.subscriber(spec.get("subscriber"), n.get("status").get("subscriberUri"))
	d.knativeDelivery(spec.get("delivery"))
}

// knativeLabels leaves out those that Knative adds for its own use, such as the one that names the Broker.
func (d *draft) knativeLabels(labels node) {
	d.out.Labels = map[string]string{}
	for key, label := range labels.members() {
		switch err := resource.CheckLabel(key, label.text()); {
		case strings.Contains(key, "knative.dev/"):
		case label.isObject() || label.isList():
			d.warn(label, "not carried over: a label's value is a text")
		case err != nil:
			d.warn(label, "not carried over: %v", err)
		case len(d.out.Labels) == resource.MaxLabels:
			d.warn(label, "not carried over: a subscription has at most %d labels", resource.MaxLabels)
		default:
			d.out.Labels[key] = label.text()
		}
	}
}

var knativeFilters = filterSyntax{
	checkKey:    (*draft).checkKnativeAttribute,
	expressions: map[string]func(*draft, node) filter{"cesql": (*draft).sdkSQL},
}

var knativeAttribute = regexp.MustCompile(`^[a-z][a-z0-9]*$`)

func (d *draft) checkKnativeAttribute(name string, at node) {
	switch {
	case !knativeAttribute.MatchString(name) || name == "data":
		d.fail(at, "Knative reads only attributes, whose names are small letters and digits, and this would read more here")
	case slices.Contains([]string{"schemaurl", "datamediatype", "datacontentencoding"}, name):
		d.fail(at, "Knative makes this attribute up, and here it would be an extension; use dataschema or datacontenttype")
	}
}

// attributesFilter converts the older form of filter, in which an empty text asks for any value but an empty one.
func (d *draft) attributesFilter(n node) {
	for key, member := range n.members() {
		if !sameField(key, "attributes") {
			d.fail(member, "the field is unknown; a Trigger's filter has only attributes")
			return
		}
	}
	d.fields(n, "attributes")
	attributes := n.get("attributes")
	if attributes.present() && !attributes.isObject() {
		d.fail(attributes, "expected attributes and their values, such as type: order.paid")
	}
	var exact []string
	for name, value := range attributes.members() {
		d.checkKnativeAttribute(name, value)
		if value.raw == `""` {
			d.out.Filters = append(d.out.Filters, filter{SQL: fmt.Sprintf("EXISTS %[1]s AND %[1]s <> ''", name)})
		} else {
			exact = append(exact, string(jsonscan.AppendString(nil, name))+":"+cmp.Or(value.raw, "null"))
		}
	}
	if f := (filter{Exact: []byte("{" + strings.Join(exact, ",") + "}")}); exact != nil && d.checkFilter(attributes, f) {
		d.out.Filters = slices.Insert(d.out.Filters, 0, f)
	}
}

// subscriber sets the sink. What kubectl gets from a cluster has the address that a reference was resolved to.
func (d *draft) subscriber(n, resolved node) {
	d.fields(n, "uri", "ref", "CACerts", "audience")
	switch ref, uri := n.get("ref"), n.get("uri"); {
	case !ref.empty() && !resolved.empty():
		d.warn(ref, "the sink is the address that the cluster found for this reference; the bus has to reach it, "+
			"and needs serve --allow-sink for a private one")
		d.setSink(resolved)
	case !ref.empty():
		d.warn(n, "not carried over: only the cluster knows the address of %s %s", ref.get("kind").text(), ref.get("name").text())
	case uri.text() != "":
		d.setSink(uri)
	default:
		d.warn(n, "there is no uri to make the sink of")
	}
	if certificates := n.get("CACerts"); !certificates.empty() {
		d.warn(certificates, "not carried over: give the authority to the bus, with serve --sink-ca")
	}
	if audience := n.get("audience"); !audience.empty() {
		d.warn(audience, "not carried over: the bus has no Kubernetes identity, so set sinkcredential")
	}
}

func (d *draft) knativeDelivery(n node) {
	d.fields(n, "retry", "backoffPolicy", "backoffDelay", "timeout", "deadLetterSink", "retryAfterMax", "format")
	if retries, ok := d.count(n.get("retry"), 31); ok {
		d.set(n.get("retry"), func(o *output) { o.Delivery.Retry.Attempts = retries + 1 })
	}
	if delay, ok := d.isoDuration(n.get("backoffDelay")); ok {
		// The shortest wait here is a millisecond.
		d.set(n.get("backoffDelay"), func(o *output) { o.Delivery.Retry.Backoff = max(delay, subscription.Duration(time.Millisecond)) })
	}
	if timeout, ok := d.isoDuration(n.get("timeout")); ok {
		d.set(n.get("timeout"), func(o *output) { o.Delivery.Timeout = timeout })
	}
	if policy := n.get("backoffPolicy"); !policy.empty() && policy.text() != "exponential" {
		d.warn(policy, "not carried over: here each wait is twice the last")
	}
	if sink := n.get("deadLetterSink"); !sink.empty() {
		d.warn(sink, "not carried over: the bus keeps dead letters itself, for `eventbus deadletters`")
	}
	if limit := n.get("retryAfterMax"); !limit.empty() {
		d.warn(limit, "not carried over: here Retry-After is heeded for up to 24 hours")
	}
	switch format := n.get("format"); strings.ToLower(d.text(format)) {
	case "json":
		d.out.ProtocolSettings = subscription.ProtocolSettings{}
	case "", "binary":
	default:
		d.fail(format, "expected json or binary")
	}
}

// isoPeriod is an ISO 8601 duration without years and months, which have no fixed length.
var isoPeriod = regexp.MustCompile(strings.ReplaceAll(`^P(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", `(\d+(?:[.,]\d+)?)`))

// tooLong is more than any setting takes, and little enough not to overflow.
const tooLong = 365 * 24 * time.Hour

func (d *draft) isoDuration(n node) (length subscription.Duration, ok bool) {
	if n.empty() {
		return 0, false
	}
	if amounts := isoPeriod.FindStringSubmatch(n.text()); amounts != nil {
		for i, unit := range []time.Duration{7 * 24 * time.Hour, 24 * time.Hour, time.Hour, time.Minute, time.Second} {
			if amount, err := strconv.ParseFloat(strings.Replace(amounts[i+1], ",", ".", 1), 64); err == nil {
				length += subscription.Duration(time.Duration(min(amount*float64(unit), float64(tooLong))).Round(time.Microsecond))
				ok = true
			}
		}
	}
	if !ok {
		d.warn(n, "not carried over: expected an ISO 8601 duration in weeks or smaller units, such as PT0.5S or PT1M30S")
	}
	return length, ok
}
