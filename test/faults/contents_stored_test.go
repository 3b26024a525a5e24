//go:build unix && !race

package faults

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/typecatalog"
	checker "github.com/eventbus/eventbus/internal/check"
	"github.com/eventbus/eventbus/internal/keyring"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// records are those of a stopped store, as this version decodes them. No clock changes them. The maps go by name.
type records struct {
	buses         map[string]*catalog.Bus
	subscriptions map[string]*catalog.Subscription
	lanes         map[string]*backlog.Lane
	deadLetters   []store.DeadRecord
}

func readRecords(t *testing.T, st *store.Store) records {
	r := records{buses: map[string]*catalog.Bus{}, subscriptions: map[string]*catalog.Subscription{}, lanes: map[string]*backlog.Lane{}}
	must(st.Catalog.Changes(t.Context(), 0, 0, func(page []store.Record) {
		for _, record := range page {
			if record.Value == nil {
				continue
			}
			if b := must(catalog.DecodeBus(record.Key, record.Value)); b != nil {
				r.buses[b.Name] = b
			}
			if s := must(catalog.DecodeSubscription(record.Key, record.Value)); s != nil {
				r.subscriptions[s.ID] = s
			}
		}
	}))
	lanes := map[uint64]*backlog.Lane{}
	for _, b := range r.buses {
		for n := range b.Settings.Shards {
			shard := store.ShardID{Bus: b.UID, Number: n}
			maps.Copy(lanes, must(backlog.Restore(must(st.ReadJournal(t.Context(), shard)).Commits)).Lanes)
			r.deadLetters = append(r.deadLetters, readDeadRecords(t, st.DeadLetters(shard))...)
		}
	}
	for id, s := range r.subscriptions {
		r.lanes[id] = cmp.Or(lanes[uint64(s.UID)], &backlog.Lane{})
	}
	return r
}

func readDeadRecords(t *testing.T, stored store.DeadLetters) (all []store.DeadRecord) {
	for scan, more := stored.Scan(), true; more; {
		page, further, err := scan.Next(t.Context())
		check(t, err)
		for _, scanned := range page {
			all = append(all, scanned.Record)
		}
		more = further
	}
	return all
}

// letters returns the dead letters, whether they have their events with them or share them.
func (r records) letters() (letters []resource.DeadLetter) {
	shared := map[resource.Position]store.Item{}
	for _, record := range r.deadLetters {
		if copies, ok := record.(store.DeadCopies); ok {
			for _, c := range copies.Copies {
				shared[c.Position] = c.Item
			}
		}
	}
	for _, record := range r.deadLetters {
		switch r := record.(type) {
		case store.DeadLetter:
			letters = append(letters, resource.DeadLetter{Position: r.Position, Event: r.Item.Event, Reason: r.Reason, Attempts: r.Attempts, Time: r.Time})
		case store.DeadList:
			for _, e := range r.Entries {
				letters = append(letters, resource.DeadLetter{Position: e.Position, Event: shared[e.Position].Event, Reason: r.Reason, Attempts: e.Attempts, Time: r.Time})
			}
		}
	}
	return letters
}

// verifyStored reads what the API cannot show, and what a running bus ends when the fixture is old enough.
func (c contents) verifyStored(t *testing.T, dir string) {
	config := store.Config{DataDir: dir}
	if file := beside(dir, fixtureKeys); exists(file) {
		config.Keys = must(keyring.Read(file))
		c.verifySealed(t, dir)
	}
	if c.Format2 != nil {
		verifyUndecoded(t, dir, config.Keys != nil)
	}
	c.verifyRecords(t, config)
	if c.Format2 != nil {
		c.verifyCatalogCopy(t, config)
	}
}

func (c contents) verifyRecords(t *testing.T, config store.Config) {
	st, err := store.Open(t.Context(), config)
	check(t, err)
	defer st.Close()
	r := readRecords(t, st)

	byID := func(a, b resource.DeadLetter) int {
		return cmp.Or(strings.Compare(a.Event.ID(), b.Event.ID()), a.Time.Compare(b.Time))
	}
	sorted := func(letters []resource.DeadLetter) []resource.DeadLetter {
		return slices.SortedFunc(slices.Values(withCauses(letters)), byID)
	}
	sameJSON(t, "the stored dead letters", sorted(r.letters()), sorted(slices.Concat(slices.Collect(maps.Values(c.DeadLetters))...)))
	for id, secrets := range c.Secrets {
		stored := string(must(json.Marshal(must(r.subscriptions[id].Decode()))))
		for _, secret := range secrets {
			check(t, expect(strings.Contains(stored, `"`+secret+`"`), "%s has lost the secret %s", id, secret))
		}
	}
	if c.Format2 != nil {
		c.Pulled.verifyJournal(t, r.lanes[pulledID])
		c.verifyJournals(t, r)
		c.Format2.verifyPacks(t, st, r)
		c.Format2.verifyTables(t, st, r)
	}
}

// verifyJournals has a line for each record that format 2 adds to a lane, but for the leases.
func (c contents) verifyJournals(t *testing.T, r records) {
	progress := func(id string) backlog.Progress { return r.lanes[id].Progress }
	paced := time.UnixMilli(progress("paced").LastRequestAt)
	for what, ok := range map[string]bool{
		"the allowed rate":              progress("allowed").AllowedRate == float64(c.AllowedRate)/time.Minute.Seconds(),
		"the time of the last request":  paced.Sub(c.Format2.Attempts[0].Time).Abs() < time.Minute,
		"the time of the last receive":  progress(pulledID).AskedAt == c.Pulled.LastReceive.UnixMilli(),
		"the filter errors":             progress("mistyped").FilterErrors.Count == 8 && progress("mistyped").FilterErrors.Last.Detail != "",
		"the open alarm":                progress("alarmed").AlarmOpen,
		"the damage":                    strings.Contains(progress(mendedID).Repair.Damage, "the log lacks"),
		"a stand-in":                    slices.ContainsFunc(slices.Collect(maps.Values(r.subscriptions)), (*catalog.Subscription).IsStandIn),
		"the tally of own letters":      progress("rejected").Tally.Count == 5,
		"the tally of shared letters":   progress("evicted-a").Tally.Count == uint64(len(c.DeadLetters["evicted-a"])),
		"a shared letter with attempts": slices.ContainsFunc(r.deadLetters, isListWithAttempts),
	} {
		check(t, expect(ok, "the store lacks %s", what))
	}
}

func isListWithAttempts(record store.DeadRecord) bool {
	list, ok := record.(store.DeadList)
	return ok && list.Entries[0].Attempts == 1
}

func (f *format2) verifyPacks(t *testing.T, st *store.Store, r records) {
	packsOf := func(bus string) []*store.Pack {
		log, all := st.Log(r.buses[bus].UID), []*store.Pack{}
		extent := must(log.Extent(t.Context()))
		for next := extent.First; next <= extent.Last; next = all[len(all)-1].Seq + 1 {
			all = append(all, must(log.ReadCurrent(t.Context(), next, eventlog.MaxRead))...)
		}
		return all
	}
	has := func(bus string, wanted func(store.Item) bool) bool {
		return slices.ContainsFunc(packsOf(bus), func(p *store.Pack) bool { return slices.ContainsFunc(p.Items, wanted) })
	}
	isFor := func(item store.Item, id string) bool {
		return item.Private() && slices.Contains(item.Addressees(), r.subscriptions[id].UID)
	}
	restored := must(st.Log(r.buses[mendedID].UID).Extent(t.Context()))
	for what, ok := range map[string]bool{
		"packs of format 2":              !has(shopBus, func(i store.Item) bool { return !i.Dated }),
		"a pack under a dedupwindow":     slices.ContainsFunc(packsOf("orders"), func(p *store.Pack) bool { return p.Deduplicated && len(p.Items) > 1 }),
		"a pack under none":              !packsOf(shopBus)[0].Deduplicated,
		"a test event":                   has(shopBus, func(i store.Item) bool { return i.Test() && isFor(i, "tested") }),
		"a resent copy":                  has(shopBus, func(i store.Item) bool { return isFor(i, "resent") && i.Via.Origin == f.Resent }),
		"one copy for two subscriptions": has("small", func(i store.Item) bool { return isFor(i, "evicted-a") && isFor(i, "evicted-b") }),
		"the age of a restored log":      restored.FirstStored.Equal(packsOf(mendedID)[0].Accepted),
		"the system bus's fixed ID":      r.buses[resource.SystemBus].UID == store.SystemBusID,
	} {
		check(t, expect(ok, "the logs lack %s", what))
	}
}

func (f *format2) verifyTables(t *testing.T, st *store.Store, r records) {
	var seen struct {
		Types map[string]typecatalog.Sighting
	}
	check(t, json.Unmarshal(must(st.SeenTypes(t.Context(), r.buses[shopBus].UID)).Value, &seen))
	for _, want := range f.Types {
		check(t, expect(seen.Types[want.Type].Time.Equal(want.LastSeen), "the type %s was last seen at %s", want.Type, seen.Types[want.Type].Time))
	}

	token := must(st.Tokens.Get(t.Context(), r.subscriptions["paced"].UID.String()))
	check(t, expect(bytes.Contains(token.Value, []byte(oauthToken)), "the stored OAuth token is %q", token.Value))

	keys := must(r.subscriptions["rotated"].Decode()).SigningKeys
	check(t, expect(len(keys) == 3 && keys[0].Expires.IsZero() && !keys[1].Expires.IsZero() && keys[1].Rank == 3, "the signing keys are %+v", keys))
}

// verifyUndecoded finds the records that nothing shows: those that end within days, and those that only the bus reads.
func verifyUndecoded(t *testing.T, dir string, encrypted bool) {
	texts := map[string][]string{"KV_eventbus_tokens": {"deleted."}, "KV_eventbus_leases": {"member.", "shard."}, catalogStream: {`"pointed":`}}
	if encrypted {
		texts[catalogStream] = []string{"encryption"}
	}
	for stream, wanted := range texts {
		for _, text := range wanted {
			check(t, expect(bytes.Contains(readBlocks(t, dir, stream), []byte(text)), "%s has no %q", stream, text))
		}
	}
}

// verifySealed demands that an encrypted fixture has no secret in clear, and does not open without its key.
func (c contents) verifySealed(t *testing.T, dir string) {
	for _, secret := range append(slices.Concat(slices.Collect(maps.Values(c.Secrets))...), sourceSecret, oauthToken) {
		sameJSON(t, "the files with "+secret, filesWith(t, dir, secret), nil)
	}
	newReplica(t, "keyless", "--data-dir", dir).refusesToStart(t, "--encryption-key-file", "nothing was changed")
}

// verifyCatalogCopy demands that a check finds only the gap that a repair has accepted, and that the copy can stand in
// for the whole catalog.
func (c contents) verifyCatalogCopy(t *testing.T, config store.Config) {
	report := must(checker.Inspect(t.Context(), config))
	check(t, expect(len(report.Findings) == 0 && report.Accepted == 1, "a check reports %+v", report))

	check(t, os.RemoveAll(filepath.Join(streamsIn(config.DataDir), catalogStream, "msgs")))
	must(checker.Repair(t.Context(), config))
	c.verifyRecords(t, config)
}
