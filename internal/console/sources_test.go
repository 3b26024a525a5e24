package console_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

// markup would add an image to the page if it were taken for anything but text.
const markup = "<img src=x>"

func TestAGitHubSourceFromCreationToDeletion(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	bus.BehindProxy("/team/bus")
	bus.URL += "/team/bus"
	bus.Do(http.MethodPut, "/sources/taken", `{"kind": "stripe", "secrets": ["whsec_1"]}`).Want(http.StatusCreated)
	star := func(secret string, want int) {
		t.Helper()
		const body = `{"action": "created", "repository": {"url": "https://api.github.com/repos/acme/shop"}}`
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(body))
		bus.Do(http.MethodPost, "/sources/repo/events", body,
			"X-GitHub-Event", "star", "X-GitHub-Delivery", markup, "X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil))).Want(want)
	}
	b := openTab(t, bus, "/sources", http.StatusNotFound)

	b.click("button", "New source")
	b.fill("dialog [name=name]", "taken")
	b.click("dialog button", "Make one up")
	b.click("dialog button", "Create the source")
	b.see(".field:has([name=name]:focus)", "A source of this name exists")
	bus.Do(http.MethodGet, "/sources/taken", "").Want(http.StatusOK, `"stripe"`)
	b.fill("dialog [name=name]", "repo")
	b.click("dialog button", "Create the source")
	b.see(".address pre", bus.URL+"/sources/repo/events")
	b.see(".address .notice", "GitHub cannot reach this URL")
	first := b.run(`return find('.made-up pre').textContent`)
	star(first, http.StatusOK)
	star("a guess", http.StatusUnauthorized)

	b.click(".crumb", "Sources")
	b.see("tr[data-key=taken]", "Waiting")
	b.see("tr[data-key=repo]", "Refusing")
	b.click(".row-link", "repo")
	b.see("tbody tr", "delivery "+markup)
	b.gone("main", first)

	b.click("button", "Rotate the secret")
	b.fill("dialog [name=secrets]", "the second secret")
	b.click("dialog button", "Begin the rotation")
	b.see(".notice", "2 secrets are in force")
	// An edit in the middle of a rotation keeps both secrets.
	b.click("button", "Edit")
	b.click("dialog summary", "Attributes")
	b.fill("dialog [name='attributes/subject']", "<$.data.action>")
	b.click("dialog button", "Save changes")
	b.see(".terms", "<$.data.action>")
	star(first, http.StatusOK)
	star("the second secret", http.StatusOK)

	b.click("button", "End the rotation")
	b.click("dialog button", "Keep only the newest")
	b.gone(".notice", "secrets are in force")
	star(first, http.StatusUnauthorized)
	star("the second secret", http.StatusOK)
	b.visit("/sources")
	b.see("tr[data-key=repo]", "Receiving")

	b.visit("/sources/repo")
	b.click("button", "Delete")
	b.click("dialog button", "Delete the source")
	b.see("h1", "Sources")
	bus.Do(http.MethodGet, "/sources/repo", "").Want(http.StatusNotFound)
}

func TestEditingASourceSendsOnlyTheFieldsOfItsKind(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	const url = "/sources/alerts"
	bus.Do(http.MethodPut, url, `{"kind": "generic", "verify": {"hmac": {"header": "X-Sig", "prefix": "v1="}}, "secrets": ["s"],
		"attributes": {"type": "alert.<$.data.status>", "value": "<$.data.value>"}}`).Want(http.StatusCreated)
	b := openTab(t, bus, url, http.StatusBadRequest)
	save := func() resource.Source {
		t.Helper()
		b.click("dialog button", "Save changes")
		b.gone("dialog", "")
		return apptest.Decode[resource.Source](bus.Do(http.MethodGet, url, ""))
	}

	b.see(".address", "X-Sig must hold the hex HMAC-SHA256 of the body, after v1=")
	b.click("button", "Edit")
	b.see("dialog [name=attributes]", "value: <$.data.value>")
	b.choose("[name=verify]", "none")
	b.gone("[name=secrets]", "")
	b.fill("[name=attributes]", "type: twice")
	b.click("dialog button", "Save changes")
	b.see(".problems", "has a field of its own")
	b.fill("[name=attributes]", "link: https://example.com/<$.data.id>")
	b.fill("[name='attributes/id']", "$.data.id")
	b.click("dialog button", "Save changes")
	b.see(".field:has([name='attributes/id']:focus)", "angle brackets")
	b.fill("[name='attributes/id']", "<$.data.id>")
	const attributes = "map[id:<$.data.id> link:https://example.com/<$.data.id> type:alert.<$.data.status>]"
	if got := save(); got.Verify.Scheme != "none" || len(got.Secrets) > 0 || fmt.Sprint(got.Attributes) != attributes {
		t.Errorf("the source became %+v", got)
	}

	bus.Do(http.MethodPost, url+"/events", `{}`).Want(http.StatusOK)
	b.visit("/sources")
	b.visit(url)
	b.see(".notice", "did not fit 1 request")

	b.click("button", "Edit")
	b.see("dialog", "")
	bus.Do(http.MethodPut, url, `{"kind": "generic", "verify": "bearer", "secrets": ["theirs"]}`).Want(http.StatusOK)
	b.click("dialog button", "Save changes")
	b.see("dialog .notice", "Someone else has changed")
	b.click("dialog button", "Cancel")

	// The sink speaks HTTP, so it stands for a NATS server that is of no use.
	server := strings.Replace(apptest.NewSink(t).URL, "http", "nats", 1)
	b.click("button", "Edit")
	b.choose("[name=kind]", "nats")
	b.fill("[name=url]", server)
	b.fill("[name=stream]", "ALERTS")
	b.choose("[name='credential/credentialtype']", "ACCESSTOKEN")
	b.fill("[name='credential/accesstoken']", "a-token")
	if got := save(); got.URL != server || got.Credential.AccessToken == "" || len(got.Secrets) > 0 || got.Verify.Scheme != "" {
		t.Errorf("the source became %+v", got)
	}
	b.see(".terms", "ALERTS")
	b.click("button", "Edit")
	b.fill("[name=stream]", "ALARMS")
	if got := save(); got.Stream != "ALARMS" || got.Credential.AccessToken == "" {
		t.Errorf("the source became %+v", got)
	}
}

func TestTheListAsksOnlyForTheStatusesThatItShows(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	for i := range 22 {
		bus.Do(http.MethodPut, fmt.Sprintf("/sources/hook-%02d", i), `{"kind": "github", "secrets": ["s"]}`).Want(http.StatusCreated)
	}
	b := openTab(t, bus, "/sources")
	b.see("tr[data-key=hook-19]", "Waiting")
	if b.run(`return performance.getEntriesByType('resource').some(({name}) => name.endsWith('/hook-20/status'))`) != "false" {
		t.Error("the first page asked for a status of the second")
	}
	b.click(".pager button", "Next")
	b.see("tr[data-key=hook-21]", "Waiting")
	b.fill("[type=search]", "OK-07")
	b.see("tbody tr:only-child", "hook-07")
}
