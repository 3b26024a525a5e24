package eventpath

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/pkg/event"
)

func withData(data event.Data) (event.Event, error) {
	return event.New([]event.Attribute{{Name: "id", Value: "1"}, {Name: "source", Value: "/"}, {Name: "type", Value: "t"}}, data)
}

// oracle follows steps with gjson, one at a time, so that the first of two equal
// keys wins at every level.
func oracle(v gjson.Result, steps []Step) (raws []string) {
	if len(steps) == 0 {
		return []string{strings.TrimSpace(v.Raw)}
	}
	switch step := steps[0]; {
	case v.IsObject() && (step.Kind == Key || step.Kind == KeyOrIndex):
		v.ForEach(func(key, value gjson.Result) bool {
			found := key.Str == step.Key
			if found {
				raws = oracle(value, steps[1:])
			}
			return !found
		})
	case v.IsArray() && step.Kind != Key:
		elements := v.Array()
		for i, element := range elements {
			if step.Kind == Every || i == step.Index || i-len(elements) == step.Index {
				raws = append(raws, oracle(element, steps[1:])...)
			}
		}
	}
	return raws
}

// flatOracle gives every value its dotted name, and keeps those whose name is that of the steps.
func flatOracle(v gjson.Result, name string, isElement bool, steps []Step) (raws []string) {
	wanted := ""
	for _, step := range steps {
		wanted += "." + step.Key
	}
	if name == wanted && !v.IsArray() && (isElement || !v.IsObject()) {
		return []string{strings.TrimSpace(v.Raw)}
	}
	v.ForEach(func(key, value gjson.Result) bool {
		if v.IsArray() {
			raws = append(raws, flatOracle(value, name, true, steps)...)
		} else if v.IsObject() {
			raws = append(raws, flatOracle(value, name+"."+key.Str, false, steps)...)
		}
		return true
	})
	return raws
}

func checkNullIsMissing(t *testing.T, p Path, e event.Event, raws []string) {
	var got []string
	p.Each(e, func(v Value) bool { got = append(got, v.Raw); return true })
	if want := slices.DeleteFunc(slices.Clone(raws), func(raw string) bool { return raw == "null" }); !slices.Equal(got, want) {
		t.Fatalf("%s in %s gives %q, want %q", p, e.Data().Bytes, got, want)
	}
}

func show(v Value) string {
	if text, ok := v.Text(); ok {
		return fmt.Sprint(v.Kind, text)
	}
	return v.Raw
}

// checkReaders holds Path.Each and a Reader to the oracle, also after every other
// path has been removed.
func checkReaders(t *testing.T, r *Reader, json string, paths []Path) {
	e, err := withData(event.Data{Kind: event.JSONData, Bytes: json})
	if err != nil {
		return
	}
	var set Set
	ids := make([]ID, len(paths))
	for i, p := range paths {
		ids[i] = set.Add(p)
	}
	for stride := 1; stride <= 2; stride++ {
		r.Reset(&set, e.Data())
		for i := 0; i < len(paths); i += stride {
			var want, single, together []string
			collect := func(v Value) bool { single = append(single, show(v)); return true }
			raws := oracle(gjson.Parse(json), paths[i].Steps())
			if paths[i].IsFlat() {
				raws = flatOracle(gjson.Parse(json), "", false, paths[i].Steps())
				paths[i].EachIn(e, Scope{}, new(cpu.Meter), collect)
			} else {
				paths[i].EachCounted(e, new(cpu.Meter), collect)
				checkNullIsMissing(t, paths[i], e, raws)
			}
			for _, raw := range raws {
				want = append(want, show(fromJSONOrNull(raw)))
			}
			r.Each(ids[i], func(v Value) bool { together = append(together, show(v)); return true })
			found := slices.ContainsFunc(r.Found(), func(p Path) bool { return p.Key() == paths[i].Key() })
			if !slices.Equal(single, want) || !slices.Equal(together, want) || found != (want != nil) {
				t.Fatalf("%s in %s\nalone    %q\ntogether %q (found: %v)\nwant     %q", paths[i], json, single, together, found, want)
			}
		}
		for i := stride % 2; i < len(paths); i += 2 {
			set.Remove(ids[i])
		}
	}
	if len(set.free) < len(set.branches)-2 {
		t.Fatalf("%d of %d branches were freed", len(set.free), len(set.branches))
	}
}

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func randomJSON(r *rand.Rand, depth int) string {
	space := func() string { return pick(r, "", "", "", "", " ", "\r\n\t") }
	var items []string
	switch kind := r.IntN(4 + 3*depth); {
	case kind < 2:
		return pick(r, "null", "true", "false", "0", "-1.5e3", "12345678901234567890")
	case kind < 4:
		for range r.IntN(12) {
			items = append(items, pick(r, "a", `\"`, `\\`, `\\\\`, "{", "]", "}", "[", "é", `\u0022`, ",", "a longer run of text"))
		}
		return `"` + strings.Join(items, "") + `"`
	case kind%3 == 0:
		for range r.IntN(4) {
			items = append(items, space()+randomJSON(r, depth-1)+space())
		}
		return "[" + strings.Join(items, ",") + space() + "]"
	}
	for range r.IntN(6) {
		key := pick(r, "a", "b", "0", "1", `\u0061`, "", "a.b", "a.", "b.a.b", "a_longer_key", `b\\`, "k"+strconv.Itoa(r.IntN(20)))
		items = append(items, space()+`"`+key+`"`+space()+":"+space()+randomJSON(r, depth-1)+space())
	}
	return "{" + strings.Join(items, ",") + space() + "}"
}

func randomPaths(t *testing.T, r *rand.Rand) (paths []Path) {
	for range 1 << r.IntN(7) {
		text := "data"
		for range r.IntN(4) {
			text += pick(r, ".a", ".b", ".0", ".1", `["0"]`, "[0]", "[1]", "[-1]", "[-2]", "[*]", `[""]`, ".a_longer_key", `.b\`,
				".k"+strconv.Itoa(r.IntN(20)), ".k"+strconv.Itoa(r.IntN(20)))
		}
		paths = append(paths, mustParse(t, text))
		if keys := []string{pick(r, "a", "b"), pick(r, "a", "b", "0", ""), "b"}; r.IntN(3) == 0 {
			paths = append(paths, Flat(keys[:r.IntN(4)]))
		}
	}
	return paths
}

func TestReadersAgreeWithGJSON(t *testing.T) {
	var reader Reader // one for all, as what it keeps from an event must not show in the next
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		json := randomJSON(r, 3)
		if !gjson.Valid(json) {
			t.Fatal("the generator made ", json)
		}
		checkReaders(t, &reader, " "+json+"\n", randomPaths(t, r))
	}
}

func TestAKeyIsNeverPathSyntax(t *testing.T) {
	keys := []string{"ab", "", "a.b", "..", "*", "a?", "#", "#(a=1)", "@this", "a|b", ":a", "!true", "[a]", "{a}", `\`, `a\.b`, "0", "-1"}
	var members []string
	for i, key := range keys {
		members = append(members, fmt.Sprintf("%q:%d", key, i))
	}
	object := "{" + strings.Join(members, ",") + "}"
	for i, key := range keys {
		for text, want := range map[string][]string{object: {strconv.Itoa(i)}, `{"a":{"b":1},"ac":2}`: nil, `[{"a":1}]`: nil} {
			var got []string
			Find(text, []Step{{Kind: Key, Key: key}}, func(v Value) bool { got = append(got, v.Raw); return true })
			if !slices.Equal(got, want) {
				t.Errorf("%q in %s: got %q, want %q", key, text, got, want)
			}
		}
	}
}

func FuzzReader(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for seed := range uint64(20) {
		f.Add(randomJSON(r, 3), "data.a[*].b", seed)
	}
	f.Fuzz(func(t *testing.T, json, path string, seed uint64) {
		paths := randomPaths(t, rand.New(rand.NewPCG(seed, 0)))
		if p, err := Parse("data" + strings.TrimPrefix(path, "data")); err == nil && len(p.Steps()) > 0 {
			paths = append(paths, p)
		}
		checkReaders(t, new(Reader), json, paths)

		// A damaged record may hold anything: reading it must still end.
		var set Set
		var reader Reader
		for _, p := range paths {
			set.Add(p)
			Find(json, p.Steps(), func(Value) bool { return true })
		}
		reader.Reset(&set, event.Data{Kind: event.JSONData, Bytes: json})
		reader.Found()
	})
}

// Every run of backslashes is tried at every place in a block, and across two.
func TestContainersCloseAtAnyAlignment(t *testing.T) {
	for lead := range 140 {
		for pairs := range 70 {
			inside := `"` + strings.Repeat("}", lead) + strings.Repeat(`\\`, pairs) + pick(rand.New(rand.NewPCG(uint64(lead), uint64(pairs))), "", `\"]`) + `",[[],{}]]`
			for _, after := range []string{"", `,"]"]` + strings.Repeat(" ", 64)} {
				s := "[" + inside + after
				if got, portable := closeContainer(s, 1), closeContainerByStrings(s, 1); got != 1+len(inside) || portable != got {
					t.Fatalf("%s closes at %d and %d, want %d", s, got, portable, 1+len(inside))
				}
			}
		}
	}
}

func TestDataThatIsNotJSON(t *testing.T) {
	for data, want := range map[event.Data]Value{
		{}: {},
		{Kind: event.BinaryData, Bytes: `{"a":1}`}: {Kind: String, Raw: `{"a":1}`, Plain: true},
	} {
		e, err := withData(data)
		if err != nil {
			t.Fatal(err)
		}
		var set Set
		var r Reader
		for text, want := range map[string]Value{"data": want, "data.a": {}} {
			id := set.Add(mustParse(t, text))
			r.Reset(&set, e.Data())
			if alone, together := mustParse(t, text).Get(e), r.Get(id); alone != want || together != want {
				t.Errorf("%s in %v: got %v and %v", text, data, alone, together)
			}
		}
	}
}
