package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

func call[P, R any](b *tab, name cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, name, params)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// embed adds a frame to the tab's page, and returns a tab whose scripts run in it.
func (b *tab) embed(id, url string) *tab {
	b.t.Helper()
	b.run(`const frame = Object.assign(document.createElement('iframe'), {id: %s, src: %s, width: 380, height: 600});
		[frame.name, frame.sandbox] = [frame.id, 'allow-scripts allow-same-origin allow-forms'];
		await new Promise((loaded) => document.body.append(Object.assign(frame, {onload: loaded})))`, id, url)
	frames := call(b, page.GetFrameTree, cdp.Empty{}).FrameTree.ChildFrames
	world := call(b, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: frames[len(frames)-1].Frame.ID})
	return &tab{t: b.t, ctx: b.ctx, world: world.ExecutionContextID}
}

// twoTenants gives acme and globex an endpoint each, and returns a token of each.
func twoTenants(t *testing.T, bus *apptest.Bus) (acme, globex string) {
	sink := apptest.NewSink(t)
	subscribe(bus, sink, "of-acme", `"tenant": "acme"`)
	subscribe(bus, sink, "of-globex", `"tenant": "globex"`)
	return makeToken(bus, `"name": "acme", `+acmeAdmin).Secret, makeToken(bus, `"tenant": "globex", "scopes": ["admin"]`).Secret
}

func TestLinksKeepSignInsApart(t *testing.T) {
	t.Parallel()
	bus := startForTenants(t)
	acme, globex := twoTenants(t, bus)
	b := openTab(t, bus, "/tenants", http.StatusUnauthorized)
	b.fill("[name=token]", operator)
	b.press(kb.Enter)
	b.rows("Tenants", 2)

	b.visit("token=" + acme)
	b.see(".entries", "of-acme")
	b.visit("token=" + globex)
	b.see(".entries", "of-globex")
	for _, entry := range call(b, page.GetNavigationHistory, cdp.Empty{}).Entries {
		if strings.Contains(entry.URL, "token=") {
			t.Errorf("the history has %s", entry.URL)
		}
	}
	b.run(`history.back()`)
	b.see(".entries", "of-acme")
	b.load(chromedp.Reload())
	b.see(".entries", "of-acme")
	b.run(`history.back()`)
	b.rows("Tenants", 2)
	b.see(".caller", "flag:1")

	// A link that is no good must not fall back on the operator's sign-in.
	b.visit("token=")
	b.see("h1", "This link no longer works")
	b.click("button", "Use a token of your own")
	b.see("h1", "Overview")

	call(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `
		for (const name of ['sessionStorage', 'localStorage']) Object.defineProperty(window, name, {get() { throw new DOMException('', 'SecurityError'); }})`})
	b.do(chromedp.Navigate(bus.URL + "/?blocked#token=" + acme))
	b.see(".entries", "of-acme")
}

func TestEmbeddingThePortal(t *testing.T) {
	t.Parallel()
	product := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><title>The product</title>")
	}))
	t.Cleanup(product.Close)
	bus := startForTenants(t, func(c *app.Config) { c.FrameAncestors = []string{product.URL} })
	acme, globex := twoTenants(t, bus)
	b := blankTab(t, http.StatusUnauthorized)
	b.harmless = append(b.harmless, "frame-ancestors 'none'")
	b.do(chromedp.Navigate(product.URL))
	link := bus.URL + "/?theme=dark#token="
	first, second := b.embed("first", link+acme), b.embed("second", link+globex)
	renew := func(token string) { b.run(`document.getElementById('first').src = %s`, link+token) }
	first.see(".entries", "of-acme")
	second.see(".entries", "of-globex")
	first.wantUsable("the embedded list")
	first.until(`return getComputedStyle(document.body).colorScheme === 'dark'`)
	if kept := first.run(`return location.hash + sessionStorage.length + localStorage.length`); kept != "#/endpoints00" {
		t.Errorf("the frame's address and the sizes of its storages are %s", kept)
	}

	// What is typed outlasts a renewal, and is then sent with the new token.
	first.click("a", "Add an endpoint")
	first.click("[value=all]", "")
	first.fill("[name=sink]", apptest.NewSink(t).URL+"/typed")
	first.run(`performance.clearResourceTimings()`)
	renew(makeToken(bus, `"name": "renewed", `+acmeAdmin).Secret)
	first.until(`return location.hash === '#/new-endpoint' && history.state.slot === 'tenant:acme' && performance.getEntriesByName(%s).length === 1`, bus.URL+"/buses")
	bus.Do(http.MethodDelete, "/tokens/acme", "").Want(http.StatusOK)
	first.click("button", "Add the endpoint")
	first.see("h1", "/typed")

	// A secret that is not copied yet outlasts even a token that has ended.
	bus.Do(http.MethodDelete, "/tokens/renewed", "").Want(http.StatusOK)
	first.click("[role=tab]", "Failed deliveries")
	first.see("h1", "This link no longer works")
	renew(makeToken(bus, acmeAdmin).Secret)
	first.see(".fresh-secret", "whsec_")

	renew(globex)
	first.see(".entries", "of-globex")

	refused := b.embed("refused", apptest.Start(t).URL)
	if address := refused.run(`return location.href`); !strings.HasPrefix(address, "chrome-error:") {
		t.Errorf("a bus without frame ancestors is embedded as %s", address)
	}
}
