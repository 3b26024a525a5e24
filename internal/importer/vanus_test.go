package importer

import (
	"strings"
	"testing"
)

func vanus(members string) string {
	return `{"name": "v", "eventbus": "default", "sink": "https://a.example", ` + members + "}"
}

func TestVsctlList(t *testing.T) {
	results := importAll(t, Options{Bus: "default"}, sample(t, "vanus.json"))
	gold := results[0]
	gold.want(t, `{"name":"Gold-orders","description":"for the CRM","source":"/shop","types":["order.paid"],`+
		`"filters":[{"cel":"data.customer.tier == 'gold' && double(data.total) > 100.0"},{"prefix":{"data.sku":"A"}}],`+
		`"transformer":{"define":{"who":"$.data.customer.name"},"pipeline":[{"command":["upper_case","$.data.coupon"],"optional":true}],`+
		`"template":"<who> paid\n<$.data.total>","template_type":"text"},"sink":"https://crm.example.com/hook",`+binary+
		`,"delivery":{"timeout":"2.5s","ratelimit":50,"orderby":"*","retry":{"attempts":4}},"start":"2025-03-01T09:30:00.5Z"}`,
		"/config/ordered_event", "Gold orders: it is named Gold-orders")
	got := gold.evaluate(t, `"source":"/shop","type":"order.paid","data":{"sku":"A1","total":"250","customer":{"tier":"gold","name":"Ana"}}`)
	if got.Output == nil || got.Output.Data().Bytes != "Ana paid\n250" {
		t.Errorf("got %+v", got)
	}
	results[1].want(t, `{"name":"archive","filters":[{"sql":"type = 'a' AND (source = '/s' OR source = '/t')"}],`+binary+"}",
		"f:24: archive: /sink: not carried over: its protocol is aws_lambda", "/sink_credential", "/config/disable_dead_letter", "/offsets")
	results[2].want(t, "", "old: left out: it is disabled")
}

func TestProtobufJSON(t *testing.T) {
	const one = `{"name": "v", "eventbusId": "18014398509481985", "sink": "https://a.example", "protocol": "HTTP",
		"protocolSettings": {"headers": {"X-Team": "a", "Host": "b"}}, "filters": [{"exact": {}, "sql": "", "not": null, "prefix": {"type": "a"}}],
		"config": {"offsetType": "EARLIEST", "offsetTimestamp": "0", "maxRetryAttempts": 0.0, "rateLimit": 0},
		"transformer": {"template": "{\"a\": <$.data.a>}", "templateType": "TEMPLATE_TYPE_JSON"}}`
	for _, content := range []string{one, `{"subscription": ` + one + `, "id": "1"}`, `{"subscription": [` + one + `]}`} {
		importOne(t, content).want(t, `{"name":"v","filters":[{"prefix":{"type":"a"}}],"transformer":{"template":"{\"a\": <$.data.a>}","template_type":"json"},`+
			`"sink":"https://a.example","protocolsettings":{"headers":{"X-Team":"a"},"mode":"binary","headerencoding":"none"},`+
			`"delivery":{"retry":{"attempts":1}},"start":"earliest"}`,
			"/eventbusId: the eventbus's name is not in the file", "here it is null", "/protocolSettings/headers/Host: not carried over")
	}
}

func TestHeadersDoNotFollowToAnotherSink(t *testing.T) {
	r := importAll(t, Options{Sink: "https://other.example"}, vanus(`"protocol": 3, "protocol_settings": {"headers": {"X-Key": "hunter2"}}`))[0]
	r.want(t, `{"name":"v","sink":"https://other.example",`+binary+"}", "its protocol is grpc", "/headers: not carried over")
}

// The verdicts are those of Vanus, which reads every variable and attribute before it decides.
func TestExpressionsKeepVanusMeaning(t *testing.T) {
	for filter, verdicts := range map[string]map[string]bool{
		`{"cel": "$a.(string) == 'x' || $n.(int64) % 2 == 1"}`: {
			`"data":{"a":"x","n":2}`: true, `"data":{"a":5,"n":"3"}`: true, `"data":{"a":"y","n":3.9}`: true,
			`"data":{"a":"x"}`: false, `"data":{"a":"x","n":"many"}`: false, `"data":{"a":{},"n":1}`: false, `"data":{"a":null,"n":1}`: false,
		},
		`{"cel": "$code.(string) == '1000000' && $ok.(bool) && $items[-1].n.(uint64) == 2u"}`: {
			`"data":{"code":1000000,"ok":"true","items":[{"n":1},{"n":2}]}`: true,
			`"data":{"code":"1000000","ok":true,"items":[{"n":2}]}`:         true,
			`"data":{"code":"1000000","ok":true,"items":[]}`:                false,
		},
		`{"cel": "!($a.(bool) && $b-c.(bool))"}`:      {`"data":{"a":false,"b-c":true}`: true, `"data":{"a":false}`: false},
		`{"sql": "type = 't' OR Region = 'eu'"}`:      {`"region":"us"`: true, ``: false},
		`{"sql": "NOT (type = 'x' AND subject = 1)"}`: {`"subject":"1"`: true, ``: false},
		`{"sql": "EXISTS region OR LOWER(id) = '1'"}`: {``: true},
	} {
		importOne(t, vanus(`"filters": [`+filter+`]`)).wantVerdicts(t, verdicts)
	}
}

func TestWhatBehavesInAnotherWayIsNoted(t *testing.T) {
	for members, want := range map[string]string{
		`"filters": [{"exact": {"data.items[*].sku": "A"}}]`:                         "here if any value passes",
		`"filters": [{"exact": {"Region": "eu"}}]`:                                   "here case is ignored",
		`"filters": [{"exact": {"data['a']": "b"}}]`:                                 "found nothing there",
		`"filters": [{"cel": "$id.(string) != '1234567'"}]`:                          "as in 1e+06",
		`"filters": [{"cel": "$id.(string).matches('^[0-9]+$')"}]`:                   "as in 1e+06",
		`"filters": [{"prefix": {"data": "{"}}]`:                                     "the bytes of the payload",
		`"filters": [{"exact": {"data.n": "1.5"}}]`:                                  "1.50 is not 1.5",
		`"protocol_settings": {"headers": {"Authorization": "********"}}`:            "it is masked",
		`"filters": [{"sql": "a OR b"}]`:                                             "the EXISTS in front keeps that",
		`"filters": [{"sql": "type = 'a' AND type = 'b'"}]`:                          "can never match",
		`"transformer": {"template": "a\\x41"}`:                                      `\x is an escape in Vanus`,
		`"transformer": {"pipeline": [{"command": ["UNFOLD_ARRAY", "@.a", "@.b"]}]}`: "an array of one",
		`"config": {"delivery_timeout": 600000}`:                                     "/config/delivery_timeout: not carried over",
		`"config": {"rate_limt": 5}`:                                                 `did you mean "rate_limit"?`,
	} {
		r := importOne(t, vanus(members))
		if wantNotes(t, r.Warnings, want); r.Subscription == nil {
			t.Errorf("%s is left out: %q", members, r.Errors)
		}
	}
	if r := importOne(t, "{name: a, sink: 'https://a.example'}"); !strings.Contains(r.Warnings[0].Detail, "read as Vanus's") {
		t.Errorf("got %q", r.Warnings)
	}
}

func TestAVanusSubscriptionIsLeftOutRatherThanWidened(t *testing.T) {
	wantRefusals(t, vanus, map[string]string{
		`"filter": [{"exact": {"type": "a"}}]`:                 `did you mean "filters"?`,
		`"filters": [], "filters": [{"exact": {"type": "a"}}]`: "given twice",
		`"type": "a"`:     `did you mean "types"?`,
		`"types": "a"`:    "v: /types:",
		`"source": ["a"]`: "expected a text",
		`"filters": [{"not": {"exact": {"data.a.*": "x"}}}]`:      "* is a wildcard in Vanus",
		`"filters": [{"exact": {"data..a": "x"}}]`:                "/filters/0/exact/data..a",
		`"filters": [{"cel": "$a[*].(string) == 'x'"}]`:           "/filters/0/cel",
		`"transformer": {"pipeline": [{"command": ["explode"]}]}`: "/transformer/pipeline/0",
		`"transformer": {"pipeline": {"command": ["delete"]}}`:    "expected a list of steps",
		`"transformer": {"template": {"a": 1}}`:                   "expected a text",
		`"transformer": {"pipline": [{"command": ["delete"]}]}`:   `did you mean "pipeline"?`,
		`"disable": "soon"`:            "expected true or false",
		`"disabled": true`:             `did you mean "disable"?`,
		`"protocol": 9`:                "expected one of http",
		`"config": {"offset_type": 2}`: "no offset_timestamp",
	})
}
