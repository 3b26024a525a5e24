package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/check"
)

func TestCheckListsRepairMendsAndARunningBusTells(t *testing.T) {
	dir := t.TempDir()
	sh, bus := online(t, func(c *app.Config) { c.Store.DataDir = dir })
	sh.ok("subscriptions", "create", "waiting", "--sink", "http://127.0.0.1:9")
	sh.ok("subscriptions", "pause", "waiting")
	sh.pipe(orders(3), "send", "-").exits(0)
	sh.until("backlog 3", "subscriptions", "status", "waiting")
	sh.ok("damage").says("no replica has found damage")
	sh.start("check", "--data-dir", dir).exits(1).says("in use")
	bus.Stop()
	sh.ok("check", "--data-dir", dir).says("sound, with 1 subscription and 3 events in 1 log")

	remove := func(stream string) {
		if err := os.RemoveAll(filepath.Join(dir, "jetstream", "$G", "streams", stream)); err != nil {
			t.Fatal(err)
		}
	}
	remove("KV_eventbus_catalog")
	for range 2 {
		sh.start("check", "--data-dir", dir).exits(3).says("subscription waiting", "nothing is lost", "nothing was changed", "--repair")
	}
	report := decoded[check.Report](sh.with("EVENTBUS_DATA_DIR", dir).ok("check", "--repair", "-o", "json"))[0]
	if !report.Repaired || len(report.Findings) != 5 || report.Subscriptions != 1 {
		t.Errorf("got %+v, want the stream and its four records repaired", report)
	}
	sh.ok("check", "--data-dir", dir).says("sound")

	remove("EVENTBUS_JOURNAL")
	bus.Restart()
	sh = sh.with("EVENTBUS_URL", bus.URL)
	sh.start("damage").exits(3).says("journal", "EVENTBUS_JOURNAL is missing", "cost:")
}

func TestCheckMakesNoStore(t *testing.T) {
	sh, dir := offline(t), filepath.Join(t.TempDir(), "misspelt")
	sh.start("check", "--data-dir", dir, "--repair").exits(1).says("not a data directory")
	sh.start("check", "--data-dir", dir, "--nats-url", "nats://127.0.0.1:9").exits(2).says("contradicts")
	if _, err := os.Stat(dir); err == nil {
		t.Error("the directory was made")
	}
}
