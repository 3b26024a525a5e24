package console_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestModules(t *testing.T) {
	t.Parallel()
	b := openTab(t, apptest.Start(t), "/nowhere")
	b.see(".empty", "no such page")
	const imports = `const json = await import('./console/lib/json.js'), {record} = await import('./console/pages/overview/rates.js');
		const mistake = (text) => { try { json.parse(text); } catch (e) { if (e instanceof json.JSONError) return e.start; throw e; } };`

	for _, c := range []struct{ name, script, want string }{
		{"format changes only space", `return json.format('{"b":"a, {b}:  \\u0041","2":[1.10,{}],"b":-0}')`,
			"{\n  \"b\": \"a, {b}:  \\u0041\",\n  \"2\": [1.10, {}],\n  \"b\": -0\n}"},
		{"put keeps the rest", `return json.put('{"2":1.0,"a":{"b":1,"c":2.50},"1":0}', ['a', 'b'], '7')`, `{"2":1.0,"a":{"b":7,"c":2.50},"1":0}`},
		{"put removes empty parents", `return json.put('{"a":{"b":{"c":1}},"d":{}}', ['a', 'b', 'c'], '')`, `{"d":{}}`},
		{"mistakes are placed", `return ['{"a":1,}', '[1 2]', '{"a":01}', '"\\x"', '{} x', '[', '{a:1}'].map(mistake)`, "7,3,5,0,3,1,1"},
		{"nesting is limited", `return mistake('['.repeat(100000))`, "300"},
		{"parse agrees with JSON.parse on seeded random texts", `
			const pieces = ['{', '}', '[', ']', ':', ',', '"a"', '"a":', '"', '\\', '1', '-', '.5', 'e', 'null', ' ', '\n', '\u00a0', '\ufeff'];
			let seed = 1;
			const random = (n) => Math.floor(n * (seed = seed * 48271 - 2147483647 * Math.floor(seed * 48271 / 2147483647)) / 2147483647);
			for (let i = 0; i < 10000; i++) {
				const text = Array.from({length: 1 + random(6)}, () => pieces[random(pieces.length)]).join('');
				let want;
				try { want = JSON.stringify(JSON.parse(text)); } catch {}
				const got = mistake(text) === undefined ? JSON.stringify(json.decode(json.format(text), new Set())) : undefined;
				if (got !== want) return JSON.stringify(text);
			}`, "undefined"},
		{"conditions are taken for filters", `const {looksLikeFilter} = await import('./console/lib/filtertext.js');
			return ["data.email = 'u3@example.com'", 'data.total>100', "type not like 'a%%'", "(id IN ('a'))", 'NOT EXISTS subject', "LOWER(type) = 'a'",
				"data.items[*].sku <> 'a'", 'data.a + 1 > 2', '{"cel": "true"}', '[ {"tag": "a"}]'].filter((text) => !looksLikeFilter(text))`, ""},
		{"other searches are taken for text", `const {looksLikeFilter} = await import('./console/lib/filtertext.js');
			return ['', 'u3@example.com', 'order.paid', 'not in stock', '"total":42', 'looks like rain', 'https://example.com/?a=b', '[1,2]', '<img>'].filter(looksLikeFilter)`, ""},
		{"the bus's words become a customer's, and a sink's stay its own", `const {plainReason, plainRefusal} = await import('./console/portal/wording.js');
			return [plainReason('out of attempts (3): the sink answered 500: no sink has a loopback or private address'),
				plainReason('lookup sink.example: no such host'), plainRefusal({status: 429})].join('|')`,
			"The endpoint answered 500: no sink has a loopback or private address|Lookup sink.example: no such host|" +
				"That was too many requests in a short time. Wait a minute, and try again."},
		{"rates break at a restart and at a pause", `
			const at = (second, accepted, id) => record({time: new Date(1000 * second).toISOString(), accepted, delivered: 0, failed: 0, replicas: [{id}]});
			at(1, 100, 'a'); at(2, 110, 'a'); at(3, 900, 'b'); at(4, 905, 'b'); at(60, 2000, 'b');
			return JSON.stringify(at(62, 2004, 'b').map((run) => run.map(({accepted}) => accepted)))`, "[[10],[5],[2]]"},
	} {
		if got := b.run(imports + c.script); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestEveryPageFitsAPhoneAndNamesItsControls(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	subscribe(bus, apptest.NewSink(t), "a-subscription-whose-name-is-rather-long-for-a-phone", largeOrders,
		`"description": "Tells the warehouse of large orders", "labels": {"team": "fulfilment"}, "protocolsettings": {"headers": {"X-Team": "shop"}}`)
	position := bus.Publish(order("1", 500))[0].Position
	bus.Do(http.MethodPut, "/sources/repo", `{"kind": "github", "secrets": ["s"]}`).Want(http.StatusCreated)
	bus.Do(http.MethodPost, "/sources/repo/events", `{}`).Want(http.StatusUnauthorized)
	b := openTab(t, bus, "/")
	b.do(chromedp.EmulateViewport(360, 740))

	for _, page := range [][2]string{
		{"/", ".buses"},
		{"/subscriptions", "tbody"},
		{"/subscriptions/a-subscription-whose-name-is-rather-long-for-a-phone?tab=settings", ".settings"},
		{"/subscriptions/a-subscription-whose-name-is-rather-long-for-a-phone?tab=deadletters&from=2020-01-01T00:00:00Z", ".range"},
		{"/events?position=" + position.String(), ".fate"},
		{"/sources", ".badge"},
		{"/sources/repo", "tbody"},
		{"/types", "tbody"},
		{"/types/order.paid", ".code"},
		{"/tenants", ".empty"},
		{"/tokens", ".command"},
		{"/playground", ".clause"},
	} {
		b.visit(page[0])
		b.see(page[1], "")
		b.wantUsable(page[0])
	}

	background := func() string { return b.run(`return getComputedStyle(document.body).backgroundColor`) }
	system := background()
	b.click("[aria-label='Switch between light and dark']", "")
	other := background()
	b.load(chromedp.Reload())
	b.see("h1", "Playground")
	if other == system || background() != other {
		t.Errorf("the background went from %s to %s, and after a reload to %s", system, other, background())
	}
}
