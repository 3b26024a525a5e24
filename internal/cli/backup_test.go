package cli

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

func readFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestBackupAndRestore(t *testing.T) {
	sh, bus := online(t)
	sh.ok("subscriptions", "create", "jobs", "--pull")
	sh.ok("send", "--type", "t")
	file, dir := sh.file("bus.backup", "an older one"), filepath.Join(sh.dir, "restored")
	sh.ok("backup", file).says("saved 1 bus and 1 subscription")
	if info, err := os.Stat(file); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, with %v", info, err)
	}
	bus.Do("GET", "/metrics", "").Want(200, `eventbus_backups_total{outcome="finished"} 1`, "\neventbus_last_backup_timestamp_seconds 1.")

	sh.ok("restore", file, "--verify", "-o", "json").says(`"events": 1`)
	sh.with("EVENTBUS_DATA_DIR", dir).ok("restore", file).says("restored 1 bus, 1 subscription and 1 event", "eventbus serve --data-dir")
	sh.start("restore", file, "--data-dir", dir).exits(1).says("already has data")
	restored := apptest.Start(t, func(c *app.Config) { c.Store.DataDir = dir })
	restored.Do("POST", "/subscriptions/jobs/receive", `{"wait": "30s"}`).Want(200, `"type":"t"`)

	piped := sh.start("backup", "-")
	<-piped.done
	sh.pipe(piped.stdout.String(), "restore", "-", "--data-dir", filepath.Join(sh.dir, "piped")).exits(0).says("1 event")
}

func TestABackupThatFailsKeepsTheOlderFile(t *testing.T) {
	sh, bus := online(t)
	file := filepath.Join(sh.dir, "bus.backup")
	sh.ok("backup", file)
	whole := readFile(t, file)
	for want, answer := range map[string]http.HandlerFunc{
		"cut off":                       func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(whole[:len(whole)-1]) },
		"does not answer as a bus does": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>\n")) },
		"broke off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100000")
			_, _ = w.Write(whole[:len(whole)/2])
		},
	} {
		server := httptest.NewServer(answer)
		sh.with("EVENTBUS_URL", server.URL).start("backup", file).exits(1).says(want)
		server.Close()
	}
	bus.Stop()
	sh.start("backup", file).exits(1)
	if left, err := os.ReadDir(sh.dir); err != nil || len(left) != 1 || !bytes.Equal(readFile(t, file), whole) {
		t.Errorf("the directory has %v, with %v, or the older file has changed", left, err)
	}
}

func TestBackupAndRestoreExplainMistakes(t *testing.T) {
	sh, _ := online(t, func(c *app.Config) { c.Tokens = []string{"read:a-secret-that-only-reads"} })
	dir := filepath.Join(sh.dir, "new")
	sh.with("EVENTBUS_TOKEN", "a-secret-that-only-reads").start("backup", filepath.Join(sh.dir, "f")).exits(1).says("lacks the scope admin")
	sh.start("backup", sh.dir).exits(2).says("is a directory")
	sh.start("backup", filepath.Join(dir, "f")).exits(1).says("no file can be made in")
	sh.start("restore", sh.dir, "--data-dir", dir).exits(2).says("is a directory")
	sh.start("restore", sh.file("empty", ""), "--data-dir", dir).exits(1).says("cut off", "nothing was changed")
	sh.start("restore", sh.file("a.yaml", "name: a\n"), "--data-dir", dir).exits(1).says("not a backup")
	sh.start("restore", "f", "--data-dir", dir, "--nats-url", "none://").exits(2).says("contradicts")
	sh.start("restore", "f", "--data-dir", dir, "--replicas", "3").exits(2).says("needs --nats-url")
	if _, err := os.Stat(dir); err == nil {
		t.Error("a restore that was refused has made its directory")
	}
}
