package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/keyring"
)

func TestEveryCommandThatOpensAStoreTakesItsKeyFile(t *testing.T) {
	key, dir := strings.Repeat("5a", 32), t.TempDir()
	data, restored, file := filepath.Join(dir, "data"), filepath.Join(dir, "restored"), filepath.Join(dir, "bus.backup")
	right, wrong, short := filepath.Join(dir, "right"), filepath.Join(dir, "wrong"), filepath.Join(dir, "short")
	for path, content := range map[string]string{right: key, wrong: strings.Repeat("6b", 32), short: "# new\n" + key[2:]} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	ring, err := keyring.Read(right)
	if err != nil {
		t.Fatal(err)
	}
	id := string(ring.First())
	sh, bus := online(t, func(c *app.Config) { c.Store.DataDir, c.Store.Keys = data, ring })
	sh.ok("subscriptions", "create", "waiting", "--sink", "http://127.0.0.1:9")
	sh.ok("backup", file)
	bus.Stop()

	for _, command := range [][]string{
		{"serve", "--listen", "127.0.0.1:0", "--data-dir", data}, {"check", "--data-dir", data, "--repair"}, {"restore", file, "--data-dir", restored},
	} {
		sh.start(command...).exits(1).says(id, "--encryption-key-file", "nothing was changed")
		sh.start(append(command, "--encryption-key-file", wrong)...).exits(1).says(id, "add that key")
		sh.start(append(command, "--encryption-key-file", key)...).exits(1).says("looks like a key").omits(key[:8])
		sh.start(append(command, "--encryption-key-file", "")...).exits(2).says("is empty")
		sh.with("EVENTBUS_ENCRYPTION_KEY_FILE", short).start(command...).exits(1).says("EVENTBUS_ENCRYPTION_KEY_FILE: line 2").omits(key[:8])
	}
	sh.ok("restore", file, "--verify").says("1 subscription", "a restore needs the key with the id "+id)
	sh = sh.with("EVENTBUS_ENCRYPTION_KEY_FILE", right)
	sh.ok("restore", file, "--verify").says("1 subscription", "which you have")
	sh.ok("restore", file, "--data-dir", restored).says("the same --encryption-key-file")
	sh.ok("check", "--data-dir", restored).says("sound, with 1 subscription")
}
