package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/eventbus/eventbus/internal/apptest"
)

// patience bounds each step in the browser, on a machine that may be busy.
const patience = time.Minute

var browserNames = []string{
	"chromium", "chromium-browser", "google-chrome", "chrome",
	"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
}

var stopBrowser = func() {}

// browser starts the one Chromium that all tests share. It returns exec.ErrNotFound if there is none.
var browser = sync.OnceValues(func() (context.Context, error) {
	found := slices.IndexFunc(browserNames, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if found < 0 {
		return nil, exec.ErrNotFound
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browserNames[found]), chromedp.DisableGPU,
		// The sandbox does not start in containers, and this browser sees only our own pages.
		chromedp.NoSandbox,
		// Even without a screen Chromium renders its address bar's popups, which costs as much as the tests' pages.
		chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	stopBrowser = func() {
		_ = chromedp.Cancel(ctx) // lets it finish writing to its profile, which stop then removes
		stop()
	}
	return ctx, chromedp.Do(ctx)
})

func TestMain(m *testing.M) {
	code := m.Run()
	stopBrowser()
	os.Exit(code)
}

// A tab shows the console. Its test fails if the page logs an error or a warning, which includes any violation of the
// content security policy.
type tab struct {
	t   *testing.T
	ctx context.Context
	// world is where scripts run, if that is not the tab's own page.
	world runtime.ExecutionContextID
	// harmless has parts of the messages that the browser may log about refused requests and frames.
	harmless []string
}

// openTab opens a route of the console. Chromium logs every refused request, so a test names the statuses it expects.
func openTab(t *testing.T, bus *apptest.Bus, route string, refusals ...int) *tab {
	t.Helper()
	b := blankTab(t, refusals...)
	b.load(chromedp.Navigate(bus.URL + "/#" + route))
	return b
}

func blankTab(t *testing.T, refusals ...int) *tab {
	t.Helper()
	if testing.Short() {
		t.Skip("a browser is slow, and the API's own tests cover the routes that it calls")
	}
	shared, err := browser()
	if shared == nil && os.Getenv("EVENTBUS_TEST_BROWSER") != "required" {
		t.Skip("neither Chromium nor Chrome is installed")
	} else if err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	ctx, closeTab := chromedp.NewContext(shared, chromedp.WithNewWindow(false))
	t.Cleanup(closeTab)
	b := &tab{t: t, ctx: ctx}

	b.harmless = []string{"ERR_NETWORK_CHANGED"} // see load
	for _, status := range refusals {
		b.harmless = append(b.harmless, fmt.Sprint("status of ", status))
	}
	const lastMessage = "the test has ended"
	messages := chromedp.Console(ctx)
	t.Cleanup(func() {
		b.run(`console.info(%s)`, lastMessage)
		for message, err := range messages {
			if err != nil || message.Text == lastMessage {
				return
			}
			expected := (message.Source == "network" || message.Source == "security") && slices.ContainsFunc(b.harmless, func(text string) bool {
				return strings.Contains(message.Text, text)
			})
			if !expected && message.Type != chromedp.ConsoleDebug && message.Type != chromedp.ConsoleInfo {
				t.Errorf("the page logged %s (%s:%d)", message, message.URL, message.Line+1)
			}
		}
	})
	// Tests run side by side, so each tab has to behave as the one in front.
	b.do(command(emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}), chromedp.EmulateViewport(1200, 720))
	return b
}

// load navigates, and reloads if a file got no answer. Chromium drops its requests, even those on loopback, whenever a
// network interface of the machine changes, as one does when a container starts.
func (b *tab) load(navigation chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.do(navigation)
	for range 5 {
		if b.run(`return !document.querySelector('main') || performance.getEntriesByType('resource').some((e) => e.responseStatus === 0)`) == "false" {
			return
		}
		b.do(chromedp.Reload())
	}
}

func command[P, R any](name cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, name, params)
		return err
	})
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// finder is in scope of every script: find(selector, text) is the first visible match whose text or value has that text.
const finder = `const find = (selector, text = '') => [...document.querySelectorAll(selector)]
	.find((e) => e.checkVisibility() && (e.matches('input, textarea') ? e.value : e.textContent).includes(text));`

// try runs the body of an async function, with each %s replaced by a JavaScript string, and returns its result as text.
func (b *tab) try(script string, texts ...string) (string, error) {
	literals := make([]any, len(texts))
	for i, text := range texts {
		literals[i], _ = json.Marshal(text)
	}
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	source := "(async () => {" + finder + fmt.Sprintf(script, literals...) + "})().then(String)"
	return chromedp.Run(ctx, chromedp.Evaluate[string](source, chromedp.EvalAwaitPromise, func(p *runtime.EvaluateParams) { p.ContextID = b.world }))
}

func (b *tab) run(script string, texts ...string) string {
	b.t.Helper()
	result, err := b.try(script, texts...)
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return result
}

// until runs a script again and again until it returns true. An error may only mean that the page is reloading.
func (b *tab) until(script string, texts ...string) {
	b.t.Helper()
	var (
		err error
		met bool
	)
	defer func() {
		if !met {
			b.t.Logf("last error: %v; the page shows:\n%.3000s", err, b.run(`return document.body.innerText`))
		}
	}()
	apptest.Eventually(b.t, fmt.Sprintf("%.80s %q", script, texts), func() bool {
		var result string
		result, err = b.try(script, texts...)
		met = result == "true"
		return met
	})
}

// see waits for an element with the text.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.until(`return !!find(%s, %s)`, selector, text)
}

// gone waits until no element has the text.
func (b *tab) gone(selector, text string) {
	b.t.Helper()
	b.until(`return !find(%s, %s)`, selector, text)
}

// click waits until the element with the text is there for a pointer to hit, and clicks it. Both happen in one step,
// since live pages move.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.until(`const e = find(%s, %s);
		if (!e || e.disabled || e.ariaBusy) return false;
		e.scrollIntoView({block: 'center'});
		const [{x, y, width, height}] = e.getClientRects();
		if (!e.contains(document.elementFromPoint(x + Math.min(width / 2, 20), y + height / 2))) return false;
		e.focus();
		e.click();
		return true`, selector, text)
}

// fill replaces the text of an input, as pasting does.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.until(`const e = find(%s); e?.focus(); e?.select(); return e === document.activeElement`, selector)
	b.do(command(input.InsertText, input.InsertTextParams{Text: text}))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// rows waits until the table of that name has so many rows.
func (b *tab) rows(table string, n int) {
	b.t.Helper()
	b.until(`return find(%s)?.tBodies[0].rows.length == %s`, fmt.Sprintf(".list:not([aria-busy]) [aria-label=%q]", table), strconv.Itoa(n))
}

// visit waits until the route's page has replaced the last, which may have controls of the same names.
func (b *tab) visit(route string) {
	b.t.Helper()
	b.run(`const before = location.hash;
		location.hash = %s;
		if (location.hash !== before) await new Promise((shown) => addEventListener('hashchange', shown, {once: true}))`, route)
}

// buttons returns the texts of the page's buttons.
func (b *tab) buttons() string {
	b.t.Helper()
	return b.run(`return [...document.querySelectorAll('main button.button')].filter((e) => e.checkVisibility() && e.textContent).map((e) => e.textContent)`)
}

// wantUsable fails the test if the page is wider than the screen, or has a control that a screen reader could not name.
func (b *tab) wantUsable(page string) {
	b.t.Helper()
	if b.run(`return document.documentElement.scrollWidth > innerWidth`) != "false" {
		b.t.Errorf("%s is wider than the screen", page)
	}
	if unnamed := b.run(`return [...document.querySelectorAll('a, button, input:not([type=hidden]), select, textarea, progress')]
		.filter((e) => !(e.ariaLabel || e.labels?.length || e.matches('a, button') && e.textContent)).map((e) => e.outerHTML)`); unnamed != "" {
		b.t.Errorf("%s has controls without a name: %s", page, unnamed)
	}
}

// wantInOrder fails the test unless text has all the parts, one after another.
func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%s lacks %s, or has it too early", text, part)
		}
	}
}

func order(id string, total int) string {
	return fmt.Sprintf(`{"id": %q, "source": "/shop", "type": "order.paid", "data": {"total": %d}}`, id, total)
}

// subscribe creates a subscription that delivers to the sink's path of the same name. Each of more is a JSON member.
func subscribe(bus *apptest.Bus, sink *apptest.Sink, name string, more ...string) {
	bus.Subscribe("{" + strings.Join(append(more, fmt.Sprintf(`"name": %q, "sink": "%s/%[1]s"`, name, sink.URL)), ",") + "}")
}

const (
	largeOrders = `"filters": [{"sql": "data.total > 100"}]`
	// fragile is what JSON.parse would change: a key that looks like an index, digits past a float, a trailing zero.
	fragile = `{"z":1.10,"2":9007199254740993,"1":1e3}`
)
