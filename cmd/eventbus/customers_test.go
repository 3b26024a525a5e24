//go:build unix

package main

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

// freePorts returns ports of loopback that nothing listens on, for programs that must be told theirs.
func freePorts(t *testing.T, n int) (ports []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		_, port, _ := strings.Cut(listener.Addr().String(), ":")
		ports = append(ports, port)
	}
	return ports
}

// TestTheGuideForCustomers runs the guide's sh blocks in one shell, from the start of the bus to its stop, with only the
// addresses changed.
func TestTheGuideForCustomers(t *testing.T) {
	t.Parallel()
	var steps []string
	for _, b := range readGuide(t, "customers.md", "curl", "jq", "openssl", "python3") {
		if b.language == "sh" {
			steps = append(steps, b.text)
		}
	}
	// Before the bus stops, these try what the guide says in words.
	steps = slices.Insert(steps, len(steps)-1, `
curl -sS --head "$EVENTBUS_URL/"
api "$GLOBEX" /buses/default/types/invoice.overdue
api "$ACME" /whoami || true
`)
	dir, ports, globex := t.TempDir(), freePorts(t, 2), apptest.NewSink(t)
	addresses := strings.NewReplacer("8080", ports[0], "9090", ports[1], "http://127.0.0.1:9091", globex.URL)
	output := runScript(t, dir, addresses.Replace(strings.Join(steps, ""))+"wait $BUS")

	wantPrinted(t, output, "2 created", `verified: {`, `"invoice":"in_1017"`, "1 of 2 subscriptions matched", "bus default has no such events",
		`"type": "eventbus.subscription.down"`, `"tenant": "acme"`, "tenant acme deleted, with 1 subscription, 0 sources and 1 token",
		"frame-ancestors http://localhost:3000", "has passed its due date", `"days":3`, `"status":401`)
	if secret := regexp.MustCompile(`(ebt|whsec)_\w+`).FindString(output); secret != "" {
		t.Errorf("the guide's commands printed the secret %s", secret)
	}
	if got := globex.Got(""); len(got) > 0 {
		t.Errorf("the other customer got %+v", got)
	}
	page, err := os.ReadFile(filepath.Join(dir, "site", "index.html"))
	if err != nil || !strings.Contains(string(page), `src="http://127.0.0.1:`+ports[0]+"/#token=ebt_") {
		t.Errorf("the page is %s (%v)", page, err)
	}
}
