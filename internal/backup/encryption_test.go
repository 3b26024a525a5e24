package backup_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/backup"
	"github.com/eventbus/eventbus/internal/keyring"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

var oldKey, newKey = noise(64), noise(64)

func keys(t *testing.T, lines ...string) *keyring.Ring {
	path := filepath.Join(t.TempDir(), "keys")
	ok(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return must(keyring.Read(path))
}

func withKeys(t *testing.T, config store.Config, lines ...string) store.Config {
	config.Keys = keys(t, lines...)
	return config
}

// sealedUnder returns the bytes with which everything under a key begins.
func sealedUnder(t *testing.T, key string) []byte {
	return must(hex.DecodeString(string(keys(t, key).First())))
}

// Every secret of these tests has the word planted in it, so that one search finds any of them.
const planted = "PlantedSecret"

// plantedForms has the word as it is, and in base64 wherever it may fall in a group of three bytes.
func plantedForms() [][]byte {
	forms := [][]byte{[]byte(planted)}
	for skipped := range 3 {
		forms = append(forms, base64.StdEncoding.AppendEncode(nil, []byte(planted[skipped:skipped+9])))
	}
	return forms
}

func holdsAny(content []byte, forms [][]byte) bool {
	return slices.ContainsFunc(forms, func(form []byte) bool { return bytes.Contains(content, form) })
}

func readTree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	ok(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[strings.TrimPrefix(path, dir)] = string(content)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // A server that runs has just replaced it.
		}
		return err
	}))
	return files
}

// found returns the files of a directory, and the records of a backup, that hold one of the forms.
func found(t *testing.T, dir string, file []byte, forms ...[]byte) (places []string) {
	for name, content := range readTree(t, dir) {
		if holdsAny([]byte(content), forms) {
			places = append(places, name)
		}
	}
	for _, r := range decode(file).records {
		if holdsAny(fmt.Append(nil, r.Key, r.ID, string(r.Data)), forms) {
			places = append(places, "the backup's "+r.Key)
		}
	}
	return places
}

func wantNowhere(t *testing.T, dir string, file []byte, forms ...[]byte) {
	t.Helper()
	if places := found(t, dir, file, forms...); len(places) > 0 {
		t.Fatalf("%q is in %q", forms[0], places)
	}
}

// A customer has a token endpoint, a sink that works, and one that refuses every request and repeats it.
type customer struct {
	sink   *apptest.Sink
	url    string
	grants atomic.Int32
	etag   string
}

func newCustomer(t *testing.T) *customer {
	c := &customer{sink: apptest.NewSink(t)}
	endpoints := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/token") {
			http.Error(w, fmt.Sprint(r.URL, r.Header), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, fmt.Sprintf(`{"token_type":"Bearer","expires_in":3600,"access_token":"%s-access-%d","refresh_token":"%[1]s-rotated"}`, planted, c.grants.Add(1)))
	}))
	t.Cleanup(endpoints.Close)
	c.url = endpoints.URL
	return c
}

// plant stores every kind of secret, has each used, and replaces and deletes some.
func (c *customer) plant(b bus) {
	fill := strings.NewReplacer("SECRET", planted, "SINK", c.sink.URL, "ELSEWHERE", c.url,
		"SIGNING", "whsec_"+base64.StdEncoding.EncodeToString([]byte(planted+planted))).Replace
	const oauth = `"sinkcredential": {"credentialtype": "REFRESHTOKEN", "refreshtoken": "SECRET-refresh", "refreshtokenendpoint": "ELSEWHERE/token/SECRET"}`
	b.Subscribe(fill(`{"name": "kept", "sink": "SINK/SECRET-first", ` + oauth + `}`))
	b.Do("PUT", "/subscriptions/kept", fill(`{"name": "kept", "sink": "SINK/SECRET-path", `+oauth+`}`)).Want(200)
	b.Subscribe(fill(`{"name": "deleted", "sink": "SINK/SECRET-deleted", ` + oauth + `}`))
	b.Subscribe(fill(`{"name": "refused", "sink": "ELSEWHERE/SECRET-path?key=SECRET-query", "signingsecrets": ["SIGNING"],
		"protocolsettings": {"headers": {"X-Api-Key": "SECRET-header"}},
		"sinkcredential": {"credentialtype": "PLAIN", "identifier": "user", "secret": "SECRET-password"}}`))
	b.Subscribe(fill(`{"name": "unreachable", "sink": "` + closedURL() + `/SECRET-path"}`))
	for _, name := range []string{"kept", "deleted"} {
		b.Do("PUT", "/sources/"+name, fill(`{"kind": "gitlab", "secrets": ["SECRET-source"]}`)).Want(201)
	}
	last := b.publish("default", 1, 16)
	for _, id := range []string{"kept", "deleted", "refused"} {
		b.Settle(id, last)
	}
	b.awaitStatus("unreachable", "fail", func(s resource.Status) bool { return s.LastError != nil })
	b.Do("GET", "/subscriptions/refused/deadletters", "").Want(200, "400")
	for _, path := range []string{"/subscriptions/deleted", "/sources/deleted"} {
		if status := b.Do("DELETE", path, "").Status; status >= 300 {
			b.t.Fatalf("deleting %s: %d", path, status)
		}
	}
	c.etag = b.Do("GET", "/subscriptions/kept", "").Want(200).Header.Get("ETag")
}

func closedURL() string {
	closed := httptest.NewServer(nil)
	closed.Close()
	return closed.URL
}

// verify demands that what plant has left is as it was, and that its secrets work.
func (c *customer) verify(b bus) {
	b.t.Helper()
	b.Do("GET", "/subscriptions/deleted", "").Want(404)
	b.Do("GET", "/sources/deleted", "").Want(404)
	b.Do("GET", "/subscriptions/refused/deadletters", "").Want(200, "400")
	if etag := b.Do("GET", "/subscriptions/kept", "").Want(200).Header.Get("ETag"); etag != c.etag {
		b.t.Errorf("the ETag is %s, and was %s", etag, c.etag)
	}
	b.Do("POST", "/sources/kept/events", `{"object_kind": "push"}`, "X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", planted+"-source").Want(200)
	b.Settle("kept", b.publish("default", 1, 16))
	got := c.sink.Got("/" + planted + "-path")
	if token := got[len(got)-1].Header.Get("Authorization"); !strings.Contains(token, planted+"-access") || c.grants.Load() != 2 {
		b.t.Errorf("the sink got %q after %d grants, want one of the first two tokens", token, c.grants.Load())
	}
	b.wantNoDamage()
}

// run starts a bus for one verification and one backup.
func (c *customer) run(t *testing.T, config store.Config) (file []byte) {
	t.Helper()
	b := start(t, config)
	defer b.Stop()
	c.verify(b)
	if log := b.Log(); strings.Contains(log, "JetStream") || holdsAny([]byte(log), append(plantedForms(), []byte(oldKey), []byte(newKey))) {
		t.Errorf("the log has a secret, a key or a complaint of the server")
	}
	return b.backup()
}

func TestNoSecretIsStoredInClearWithAKeyFromTheStart(t *testing.T) {
	t.Parallel()
	config, c := withKeys(t, embedded(t), oldKey), newCustomer(t)
	b := start(t, config)
	c.plant(b)
	b.Stop()
	wantNowhere(t, config.DataDir, c.run(t, config), plantedForms()...)

	before := readTree(t, config.DataDir)
	for want, config := range map[string]store.Config{
		"give the file that has it": {DataDir: config.DataDir},
		"add that key to the file":  withKeys(t, config, newKey),
	} {
		for _, config.Purpose = range []store.Purpose{store.Serving, store.Repairing, store.Inspecting} {
			_, err := store.Open(t.Context(), config)
			wantError(t, err, want)
			wantError(t, err, "nothing was changed")
		}
	}
	if !maps.Equal(readTree(t, config.DataDir), before) {
		t.Error("a start without the key has changed the data directory")
	}
}

func TestAChangeOfKeyLeavesNothingUnderTheLast(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(t *testing.T, dir string) store.Config{
		"embedded": func(_ *testing.T, dir string) store.Config { return store.Config{DataDir: dir, SyncInterval: true} },
		"external": func(t *testing.T, dir string) store.Config {
			return store.Config{URL: startNATS(t, server.Options{StoreDir: dir}).ClientURL()}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, c := t.TempDir(), newCustomer(t)
			config := open(t, dir)
			b := start(t, config)
			c.plant(b)
			file := b.backup()
			b.Stop()
			// The search has to find what is there: in the catalog, its copy and the tokens, and in the backup.
			if places := strings.Join(found(t, dir, file, plantedForms()...), " "); strings.Count(places, ".blk") != 3 || !strings.Contains(places, "backup") {
				t.Fatalf("without a key, the secrets are in %s", places)
			}

			file = c.run(t, withKeys(t, config, oldKey))
			wantNowhere(t, dir, file, plantedForms()...)
			if len(found(t, dir, file, sealedUnder(t, oldKey))) == 0 {
				t.Fatal("nothing is under the first key")
			}
			file = c.run(t, withKeys(t, config, newKey, oldKey))
			wantNowhere(t, dir, file, append(plantedForms(), sealedUnder(t, oldKey))...)
			if found := findings(t, withKeys(t, config, newKey)); found != "" {
				t.Fatalf("the store is damaged: %s", found)
			}

			ok(t, must(store.Open(t.Context(), withKeys(t, config, "none", newKey))).Close())
			wantNowhere(t, dir, c.run(t, config), sealedUnder(t, newKey))
		})
	}
}

func TestARestoreNeedsTheBackupsKeyAndWritesUnderItsOwn(t *testing.T) {
	t.Parallel()
	c, b := newCustomer(t), start(t, embedded(t))
	c.plant(b)
	inClear := b.backup()
	b.Stop()
	restoreUnder := func(file []byte, lines ...string) (dir string, taken []byte) {
		config := withKeys(t, embedded(t), lines...)
		must(tryRestore(t.Context(), file, config, noProgress))
		// This comes before any start, which would encrypt what the restore had not.
		if tree := readTree(t, config.DataDir); holdsAny(fmt.Append(nil, tree), plantedForms()) {
			t.Fatal("the restore has written a secret in clear")
		}
		return config.DataDir, c.run(t, withKeys(t, config, lines[0]))
	}
	_, sealed := restoreUnder(inClear, oldKey)

	verify := func(ring *keyring.Ring) (backup.Report, error) {
		return backup.Verify(t.Context(), bytes.NewReader(sealed), int64(len(sealed)), ring, noProgress)
	}
	for _, ring := range []*keyring.Ring{nil, keys(t, oldKey)} {
		if report := must(verify(ring)); report.Subscriptions != 3 || !slices.Equal(report.Keys, []keyring.ID{keys(t, oldKey).First()}) {
			t.Errorf("got %+v, want three subscriptions and their key", report)
		}
	}
	_, err := verify(keys(t, newKey))
	wantError(t, err, "add that key")
	empty := embedded(t)
	_, err = tryRestore(t.Context(), sealed, empty, noProgress)
	if !errors.Is(err, keyring.ErrMissingKey) || len(readTree(t, empty.DataDir)) > 0 {
		t.Errorf("without the key: got %v, and %d files", err, len(readTree(t, empty.DataDir)))
	}

	dir, file := restoreUnder(sealed, newKey, oldKey)
	wantNowhere(t, dir, file, append(plantedForms(), sealedUnder(t, oldKey))...)
}

func TestReplicasChangeTheirKeyOneAtATime(t *testing.T) {
	t.Parallel()
	dir, c := t.TempDir(), newCustomer(t)
	config := store.Config{URL: startNATS(t, server.Options{StoreDir: dir}).ClientURL()}
	without := start(t, config)
	_, err := app.Start(t.Context(), app.Config{Listen: "127.0.0.1:0", Store: withKeys(t, config, oldKey)})
	wantError(t, err, "runs without the key")

	prepared := start(t, withKeys(t, config, "none", oldKey))
	without.Stop()
	encrypting := start(t, withKeys(t, config, oldKey))
	// The replica whose file still begins with none now writes under the store's key too.
	c.plant(prepared)
	c.verify(encrypting)
	wantNowhere(t, dir, prepared.backup(), plantedForms()...)
}
