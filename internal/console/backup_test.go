package console_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	chrome "github.com/chromedp/cdproto/browser"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/backupfile"
)

func TestDownloadingABackup(t *testing.T) {
	t.Parallel()
	bus, downloads := apptest.Start(t), t.TempDir()
	bus.Publish(order("1", 1))
	b := openTab(t, bus, "/")
	b.do(command(chrome.SetDownloadBehavior, chrome.SetDownloadBehaviorParams{Behavior: chrome.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads}))
	b.click("button", "Back up")
	b.click("dialog a", "Download the backup")

	// The browser gives the file its name once it is whole.
	var content []byte
	apptest.Eventually(t, "the download", func() bool {
		if files, _ := filepath.Glob(filepath.Join(downloads, "*.backup")); len(files) > 0 {
			content, _ = os.ReadFile(files[0])
		}
		return len(content) > 0
	})
	file, err := backupfile.NewReader(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	records := 0
	if _, err := file.Each(func(backupfile.Record) error { records++; return nil }); err != nil || records == 0 {
		t.Errorf("the backup has %d records: %v", records, err)
	}
}
