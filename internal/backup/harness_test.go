package backup_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/backup"
	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/check"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func embedded(t *testing.T) store.Config {
	return store.Config{DataDir: t.TempDir(), SyncInterval: true}
}

func external(t *testing.T) store.Config {
	return store.Config{URL: startNATS(t, server.Options{}).ClientURL()}
}

func startNATS(t *testing.T, options server.Options) *server.Server {
	if options.StoreDir == "" {
		options.StoreDir = t.TempDir()
	}
	if options.JetStreamMaxStore == 0 {
		options.JetStreamMaxStore = 1 << 40
	}
	options.Host, options.Port, options.JetStream, options.NoSigs, options.NoLog = "127.0.0.1", server.RANDOM_PORT, true, true, true
	s := must(server.NewServer(&options))
	s.Start()
	t.Cleanup(func() { stopNATS(s) })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	return s
}

func stopNATS(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

// A bus is a running one, with a client.
type bus struct {
	*apptest.Bus
	t      *testing.T
	client *client.Client
}

func start(t *testing.T, config store.Config) bus {
	b := apptest.Start(t, func(c *app.Config) { c.Store = config })
	c := must(client.New(client.Config{URL: b.URL}))
	t.Cleanup(c.Close)
	return bus{b, t, c}
}

func (b bus) backup() []byte {
	b.t.Helper()
	var file bytes.Buffer
	_, err := b.client.Backup(b.t.Context(), &file, nil)
	ok(b.t, err)
	return file.Bytes()
}

// noise does not compress to less than half.
func noise(size int) string {
	data := make([]byte, size/2)
	for i := range data {
		data[i] = byte(rand.Uint32())
	}
	return hex.EncodeToString(data)
}

func event(id string, size int) string {
	return fmt.Sprintf(`{"id":%q,"source":"/test","type":"t","data":%q}`, id, noise(size))
}

// publish returns the position of the last event.
func (b bus) publish(to string, count, size int) resource.Position {
	b.t.Helper()
	var events []string
	for range count {
		events = append(events, event(noise(16), size))
	}
	accepted := apptest.Decode[resource.Accepted](b.Do("POST", "/buses/"+to+"/events", strings.Join(events, "\n")).Want(202))
	return accepted.Events[count-1].Position
}

func (b bus) awaitStatus(id, what string, holds func(resource.Status) bool) {
	b.t.Helper()
	apptest.Eventually(b.t, id+" to "+what, func() bool { return holds(b.Status(id)) })
}

func noProgress(backup.Phase, int64) {}

func tryRestore(ctx context.Context, file []byte, config store.Config, progress backup.Progress) (backup.Report, error) {
	return backup.Restore(ctx, bytes.NewReader(file), int64(len(file)), config, progress)
}

func findings(t *testing.T, config store.Config) string {
	t.Helper()
	report, err := check.Inspect(t.Context(), config)
	ok(t, err)
	var details []string
	for _, f := range report.Findings {
		details = append(details, f.Detail)
	}
	return strings.Join(details, "; ")
}

// restore demands a store without damage, and starts a bus on it.
func restore(t *testing.T, file []byte, config store.Config) bus {
	t.Helper()
	_, err := tryRestore(t.Context(), file, config, noProgress)
	ok(t, err)
	if found := findings(t, config); found != "" {
		t.Fatalf("the restored store is damaged: %s", found)
	}
	return start(t, config)
}

func (b bus) wantNoDamage() {
	b.t.Helper()
	if found := must(b.client.Stats(b.t.Context())).Damage; len(found) > 0 {
		b.t.Fatalf("the bus has found damage: %+v", found)
	}
}

// A slowReader takes a backup of an external store, and does something else before it takes each piece of the file.
type slowReader struct {
	bytes.Buffer
	meanwhile func(received int)
}

func (r *slowReader) Write(p []byte) (int, error) {
	r.meanwhile(r.Len())
	return r.Buffer.Write(p)
}

func takeSlowly(t *testing.T, config store.Config, meanwhile func(received int)) ([]byte, error) {
	st := must(store.Open(t.Context(), config))
	defer st.Close()
	r := &slowReader{meanwhile: meanwhile}
	err := backup.NewService(st, slog.New(slog.DiscardHandler)).Take(t.Context(), r)
	return r.Bytes(), err
}

// A copy of a file can be changed, and has sound checksums again when it is written.
type fileCopy struct {
	header   backupfile.Header
	records  []backupfile.Record
	manifest backupfile.Manifest
}

func decode(file []byte) *fileCopy {
	r := must(backupfile.NewReader(bytes.NewReader(file)))
	c := &fileCopy{header: r.Header}
	c.manifest = must(r.Each(func(record backupfile.Record) error {
		record.Data = bytes.Clone(record.Data)
		c.records = append(c.records, record)
		return nil
	}))
	return c
}

func (c *fileCopy) encode() []byte {
	var file bytes.Buffer
	w, err := backupfile.NewWriter(&file, c.header)
	for _, r := range c.records {
		err = errors.Join(err, w.Write(r))
	}
	err = errors.Join(err, w.Finish(c.manifest))
	return must(file.Bytes(), err)
}
