//go:build unix && !race

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/store"
)

// onExternalServers matches the tests whose result depends on an external server's version.
const onExternalServers = "^Test(OneNATSServer|NATS.*|Replicas|AFullAccount.*|ThroughALeafNode|BackupAndRestore|StreamsAreDeleted.*|UpgradeFromTheLastRelease)$"

func TestTheOldestNATS(t *testing.T) {
	manual, err := os.ReadFile("../../docs/operations.md")
	check(t, err)
	check(t, expect(strings.Contains(string(manual), "| Version | "+store.OldestServer+" or later"), "the docs name another version than %s", store.OldestServer))
	if !*long || *natsBinary != "" {
		return
	}

	dir := t.TempDir()
	install := exec.CommandContext(t.Context(), "go", "install", "github.com/nats-io/nats-server/v2@v"+store.OldestServer)
	install.Env = append(os.Environ(), "GOBIN="+dir)
	if out, err := install.CombinedOutput(); err != nil {
		t.Skipf("nats-server %s cannot be built here: %v: %s", store.OldestServer, err, out)
	}
	out, err := exec.CommandContext(t.Context(), must(os.Executable()), "-long", "-test.v", "-test.run", onExternalServers,
		"-seed", fmt.Sprint(*seed), "-nats-server", filepath.Join(dir, "nats-server")).CombinedOutput()
	t.Logf("%s", out)
	check(t, err)
}
