package subscription

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/internal/webhook"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// secrets makes a list from letters: a small one is a secret, its capital is the fingerprint, and * is a mask.
func secrets(letters string) (list []string) {
	for _, letter := range letters {
		switch secret := "whsec_" + strings.Repeat(strings.ToLower(string(letter)), 32); {
		case letter == '*':
			list = append(list, webhook.Mask)
		case letter < 'a':
			list = append(list, webhook.Fingerprint(secret))
		default:
			list = append(list, secret)
		}
	}
	return list
}

// written updates old with a list of signing secrets, and returns the result as the store would give it back.
func written(old Subscription, list []string) (stored Subscription, _ error) {
	next, err := must(Parse([]byte(sink + "signingsecrets: " + jsonOf(list)))).Replacing(old)
	if err == nil {
		_, err = next.Compile()
	}
	if err != nil {
		return stored, err
	}
	err = json.Unmarshal([]byte(jsonOf(next)), &stored)
	return stored, err
}

func signing(letters string) Subscription {
	s := must(Parse([]byte(sink)))
	s.SigningSecrets = secrets(letters)
	return s
}

func TestMasksKeepTheNewestSecrets(t *testing.T) {
	for updates, want := range map[string]string{
		"a b*": "ba", "a *b": "ab", "ba *": "b", "ab c**": "cab", "ab **": "ab", "aa **": "aa",
		"a b* c*": "cb", "a *b *c": "bc", "a *b c*": "cb", "a b* *c": "bc", "a *b *": "b", "a *b ** *": "b",
		"ba c*": "cb", "a b* c** d**": "dcb", "a *b **c **d": "bcd", "a *b c** *d*": "cdb",
		"a b* b*": "ba", "a *b *b": "ab", "a b* *b": "ab", "a b* *b *": "b", "ba *b": "ab", "b b*": "b",
		"ba cA": "ca", "ba AB": "ab", "ba AB *": "b", "cba A*": "ac",
	} {
		lists := strings.Fields(updates)
		s := signing(lists[0])
		for _, list := range lists[1:] {
			s = must(written(s, secrets(list)))
		}
		if !slices.Equal(s.SigningSecrets, secrets(want)) {
			t.Errorf("%s gave %v, want %s", updates, s.SigningSecrets, want)
		}
	}
}

func TestAReferenceToNoSecretIsRefused(t *testing.T) {
	for _, c := range [][3]string{{"", "*", "/0"}, {"", "b*", "/1"}, {"a", "**", "/1"}, {"a", "*B", "/1"}, {"abcd", "e****", ""}} {
		if _, err := written(signing(c[0]), secrets(c[1])); !slices.Equal(pointersOf(err), []string{"/signingsecrets" + c[2]}) {
			t.Errorf("%s over %s gave %v", c[1], c[0], err)
		}
	}
	if _, err := signing("A").Compile(); err == nil || !strings.Contains(err.Error(), secrets("A")[0]+" only keeps") {
		t.Errorf("a new subscription with a fingerprint gave %v", err)
	}
	moved := signing("A")
	moved.Sink = "https://example.org/hook"
	if _, err := moved.Replacing(signing("a")); err == nil || !strings.Contains(err.Error(), "origin") {
		t.Errorf("a fingerprint at another origin gave %v", err)
	}
}

func TestOnlyAnAdminSeesFingerprints(t *testing.T) {
	s := must(signing("a").Rotated(noon, time.Hour))
	// This is what `printf %s "$SECRET" | sha256sum | cut -c1-12` prints.
	want := []SigningKey{{Fingerprint: webhook.Fingerprint(s.SigningSecrets[0])}, {Fingerprint: "sha256:445a134081d4", Expires: noon.Add(time.Hour)}}
	if got := s.Masked().Masked().SigningKeys; !reflect.DeepEqual(got, want) {
		t.Errorf("an admin sees %+v", got)
	}
	if got := jsonOf(s.MaskedWithURLs().SigningKeys); got != `[{},{"expires":"2030-01-01T13:00:00Z"}]` {
		t.Errorf("a reader sees %s", got)
	}
}

func TestARotationCutsNoOverlapShort(t *testing.T) {
	s := signing("a")
	for _, overlap := range []time.Duration{3 * time.Hour, time.Hour, 2 * time.Hour} {
		s = must(s.Rotated(noon, overlap))
	}
	if _, err := s.Rotated(noon, time.Minute); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a fifth secret gave %v", err)
	}
	if _, err := written(s, secrets("b*")); err == nil || !strings.Contains(err.Error(), "overlap") {
		t.Errorf("a fifth secret in an update gave %v", err)
	}
	if at := must(s.Rotated(noon, 0)); !slices.Equal(at.SigningSecrets[1:], s.SigningSecrets[1:]) || at.SigningSecrets[0] == s.SigningSecrets[0] {
		t.Errorf("a rotation without an overlap gave %+v", at.SigningKeys)
	}
	for after, want := range map[time.Duration]int{time.Hour - 1: 4, time.Hour: 3, 2 * time.Hour: 2, 3 * time.Hour: 1} {
		if got := s.At(noon.Add(after)).Masked(); len(got.SigningSecrets) != want || len(got.SigningKeys) != want {
			t.Errorf("after %v there are %+v", after, got.SigningKeys)
		}
	}
	must(s.Rotated(noon.Add(time.Hour), time.Minute))
	if _, err := parse(t, "protocol: PULL").Rotated(noon, 0); err == nil {
		t.Error("a pull subscription got a signing secret")
	}
}

func TestUpdatesDuringAnOverlap(t *testing.T) {
	s := must(signing("a").Rotated(noon, time.Hour))
	fresh := s.SigningSecrets[0]
	for _, list := range [][]string{secrets("*"), secrets("**"), secrets("*a"), secrets("*A"), {fresh, secrets("a")[0]}} {
		if got := must(written(s, list)); jsonOf(got) != jsonOf(s) {
			t.Errorf("%v gave %+v", list, got.SigningKeys)
		}
	}
	if got := must(written(s, []string{webhook.Fingerprint(fresh)})); !slices.Equal(got.SigningSecrets, []string{fresh}) {
		t.Errorf("naming the new secret alone left %d", len(got.SigningSecrets))
	}
	if got := must(written(s, secrets("a"))).At(noon.Add(day)); !slices.Equal(got.SigningSecrets, secrets("a")) {
		t.Errorf("a day after the rotation was taken back, the secrets are %v", got.SigningSecrets)
	}
}

func TestWhatWasReadDuringAnOverlapCanBeWrittenAfterIt(t *testing.T) {
	s := must(signing("a").Rotated(noon, time.Hour))
	later, read := s.At(noon.Add(day)), s.Masked()
	for _, list := range []string{"**", "*A"} {
		read.SigningSecrets = secrets(list)
		if got, err := parse(t, jsonOf(read)).Replacing(later); err != nil || jsonOf(got) != jsonOf(later) {
			t.Errorf("%s gave %+v, %v", list, got.SigningKeys, err)
		}
	}
	read.SigningSecrets = secrets("A")
	if _, err := parse(t, jsonOf(read)).Replacing(later); err == nil {
		t.Error("a list of expired secrets turned signing off")
	}
}

func TestAnyHistoryKeepsTheSecretsThatReceiversMayUse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, now, newest := signing("a"), noon, secrets("a")[0]
		for _, letter := range "bcdefghijk" {
			now = now.Add(time.Duration(rapid.IntRange(0, 2).Draw(t, "hours")) * time.Hour)
			s = s.At(now)
			next, err := s.Rotated(now, time.Duration(rapid.IntRange(1, 4).Draw(t, "overlap"))*time.Hour)
			if rapid.Bool().Draw(t, "by hand") {
				list := slices.Repeat(secrets("*"), rapid.IntRange(1, len(s.SigningSecrets)).Draw(t, "masks"))
				next, err = written(s, slices.Insert(list, rapid.IntRange(0, len(list)).Draw(t, "place"), secrets(string(letter))...))
			}
			if err != nil {
				if len(s.SigningSecrets) < maxSigningSecrets {
					t.Fatal(err)
				}
				continue
			}
			for _, old := range s.signers() {
				i := slices.Index(next.SigningSecrets, old.secret)
				if old.secret == newest && i < 0 || old.expiring() && (i < 0 || !next.SigningKeys[i].Expires.Equal(old.expires)) {
					t.Fatalf("%+v became %+v", s.Masked().SigningKeys, next.Masked().SigningKeys)
				}
			}
			if again := must(must(Parse([]byte(jsonOf(next.Masked())))).Replacing(next)); jsonOf(again) != jsonOf(next) {
				t.Fatalf("writing back %+v gave %+v", next.SigningKeys, again.SigningKeys)
			}
			newest = next.SigningSecrets[slices.IndexFunc(next.SigningSecrets, func(secret string) bool { return !slices.Contains(s.SigningSecrets, secret) })]
			s = next
		}
	})
}
