package importer

import (
	"fmt"
	"strings"
	"testing"
)

func trigger(spec string) string {
	return "apiVersion: eventing.knative.dev/v1\nkind: Trigger\nmetadata: {name: t}\nspec: {subscriber: {uri: 'https://a.example'}, " + spec + "}"
}

func TestKnativeManifest(t *testing.T) {
	results := importAll(t, Options{}, sample(t, "knative.yaml"))
	results[0].want(t, "", "f:1: shop: left out: its kind is Broker")
	results[1].want(t, `{"name":"paid","bus":"shop","filters":[{"exact":{"type":"order.paid"}},{"sql":"EXISTS region AND region <> ''"}],`+
		`"sink":"https://billing.example.com/events",`+binary+`,"reply":{"bus":"shop"},"delivery":{"timeout":"1m30s","retry":{"attempts":5,"backoff":"500ms"}}}`,
		"f:23: paid: /spec/delivery/deadLetterSink: not carried over")
	results[1].wantVerdicts(t, map[string]bool{
		`"type":"order.paid","region":"eu"`: true, `"type":"order.paid","region":7`: true,
		`"type":"order.paid","region":""`: false, `"type":"order.paid"`: false,
	})
	wantNotes(t, results[2].Warnings, "f:37: urgent: /spec/subscriber: not carried over: only the cluster knows the address of Service pager")
	results[2].wantVerdicts(t, map[string]bool{
		`"type":"order.paid","region":"us","priority":9`: true, `"type":"order.paid","region":"eu"`: true,
		`"region":"us","priority":9`: false, `"type":"order.paid","region":"eu","source":"/test/1"`: false,
	})
	if results[2].HasSink {
		t.Error("a reference became a sink")
	}
}

func TestKubectlList(t *testing.T) {
	results := importAll(t, Options{}, sample(t, "kubectl.json"))
	results[0].want(t, `{"name":"prod.audit","sink":"http://audit.prod.svc.cluster.local",`+binary+`,"reply":{"bus":"default"}}`,
		"delivery.order: the annotation is not carried over", "--allow-sink", "it is named prod.audit")
	results[1].want(t, `{"name":"staging.audit","filters":[{"any":[{"exact":{"type":"a"}},{"suffix":{"type":".b"}}]}],"sink":"https://audit.example.com","reply":{"bus":"default"}}`,
		"/spec/delivery/timeout: not carried over: timeout must be", "/spec/delivery/backoffPolicy", "it is named staging.audit",
		"the Broker prod/default and the Broker staging/default both become the bus default")
}

func TestRepliesFollowTheChosenBus(t *testing.T) {
	importAll(t, Options{Bus: "mine"}, trigger("broker: shop"))[0].
		want(t, `{"name":"t","bus":"mine","sink":"https://a.example",`+binary+`,"reply":{"bus":"mine"}}`)
}

func TestOtherKubernetesObjectsAreLeftOut(t *testing.T) {
	importOne(t, "{apiVersion: triggers.tekton.dev/v1beta1, kind: Trigger}").want(t, "", "of triggers.tekton.dev/v1beta1")
	importOne(t, "{apiVersion: eventing.knative.dev/v1, kind: Broker, spec: {delivery: {retry: 1}}}").want(t, "", "Triggers do not inherit this")
}

func TestFiltersReplaceFilter(t *testing.T) {
	const rest = `"sink":"https://a.example",` + binary + `,"reply":{"bus":"default"}}`
	importOne(t, trigger("filter: {attributes: {type: old}}, filters: [{exact: {type: new}}, {}]")).
		want(t, `{"name":"t","filters":[{"exact":{"type":"new"}}],`+rest, "Knative ignores filter")
	importOne(t, trigger("filter: {attributes: {type: old}}, filters: [], colour: red")).
		want(t, `{"name":"t","filters":[{"exact":{"type":"old"}}],`+rest, "/spec/colour: the field is unknown")
}

func TestATriggerIsLeftOutRatherThanWidened(t *testing.T) {
	wantRefusals(t, trigger, map[string]string{
		"filtres: [{exact: {type: a}}]":                     `/spec/filtres: the field is unknown here, and may be meant to limit what the sink gets; did you mean "filters"?`,
		"attributes: {type: a}":                             "may be meant to limit what the sink gets",
		"filter: {sourceAndType: {type: a}}":                "/spec/filter/sourceAndType: the field is unknown",
		"filter: [{exact: {type: a}}]":                      "/spec/filter: expected an object",
		"filter: {attributes: [type]}":                      "expected attributes and their values",
		"filter: {attributes: {type: null}}":                "/spec/filter/attributes/type: expected a text",
		"filter: {attributes: {'a OR TRUE OR a': ''}}":      "Knative reads only attributes",
		"filter: {attributes: {schemaurl: a}}":              "use dataschema",
		"filters: {exact: {type: a}}":                       "expected a list of filters",
		"filters: [type]":                                   "/spec/filters/0: expected a filter",
		"filters: [{sufix: {type: a}}]":                     `did you mean "suffix"?`,
		"filters: [{exact: {type: a}, prefix: {type: b}}]":  "has exact and prefix",
		"filters: [{exact: {data.a: b}}]":                   "/spec/filters/0/exact/data.a: Knative reads only attributes",
		"filters: [{all: [{exact: {type: ''}}]}]":           "/spec/filters/0/all/0/exact/type: the text is empty",
		"filters: [{any: [{}, {exact: {type: a}}]}]":        "/spec/filters/0/any/0: the filter is empty",
		"filters: [{not: {}}]":                              "/spec/filters/0/not: the filter is empty",
		"filters: [{any: {exact: {type: a}}}]":              "expected a list of filters",
		"filters: [{cesql: type == 'a'}]":                   "f:4: t: /spec/filters/0/cesql: expected an operator",
		"filters: [{cesql: [a]}]":                           "expected an expression in a string",
		"delivery: {retry: -1}":                             "expected a whole number",
		"filters: [" + nest(70, "{exact: {type: a}}") + "]": "nested more than 64 deep",
	})
}

func nest(depth int, filter string) string {
	return strings.Repeat("{not: ", depth) + filter + strings.Repeat("}", depth)
}

func TestISODurations(t *testing.T) {
	for period, want := range map[string]string{
		"PT0.2S": "200ms", "PT0,25S": "250ms", "PT1H2M3S": "1h2m3s", "P1D": "24h", "PT0S": "1ms", "PT86400S": "24h",
		"P": "", "PT": "", "P1M": "", "5s": "", "-PT1S": "", "P1W": "", "P99999999999W": "",
	} {
		r := importOne(t, trigger(fmt.Sprintf("delivery: {backoffDelay: %q}", period)))
		if want == "" {
			wantNotes(t, r.Warnings, "/spec/delivery/backoffDelay: not carried over")
		} else if !strings.Contains(string(r.Subscription), `"backoff":"`+want+`"`) {
			t.Errorf("%s gave %s, want %s", period, r.Subscription, want)
		}
	}
}

func TestATriggerKeepsItsOwnLabels(t *testing.T) {
	const labels = "{name: t, labels: {app.kubernetes.io/part-of: shop, tier: 1, eventing.knative.dev/broker: default, 'a b': c, deep: {a: b}}}"
	importOne(t, strings.Replace(trigger("broker: default"), "{name: t}", labels, 1)).want(t,
		`{"name":"t","labels":{"app.kubernetes.io/part-of":"shop","tier":"1"},"sink":"https://a.example",`+binary+`,"reply":{"bus":"default"}}`,
		"/metadata/labels/a b: not carried over: a label's key", "/metadata/labels/deep: not carried over")
}
