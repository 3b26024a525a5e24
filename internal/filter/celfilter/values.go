package celfilter

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// What reading an event counts. Each byte of a container that is looked through counts one more.
const (
	lookUpWork   = 30  // for a key that may have been read before
	itemWork     = 60  // for a member or an element that is read for the first time
	unescapeWork = 4   // for each byte of a string with escapes
	digitWork    = 4   // for each byte of a number
	timeWork     = 100 // for parsing a time

	elementBytes, memberBytes, containerBytes = 48, 128, 128
)

var adapter = types.DefaultTypeAdapter

// valueAt returns the value at a path, or nil if there is none.
func (r *run) valueAt(path eventpath.Path) ref.Val {
	if name, isAttribute := path.Attribute(); isAttribute {
		r.spend(lookUpWork + (len(r.event.Record())-len(r.event.Data().Bytes))/comparedBytes)
		return r.attribute(name, expr.FromAttribute(path.ReadAttribute(r.event)))
	}
	v := r.wholeData()
	for _, step := range path.Steps() {
		switch container := v.(type) {
		case *object:
			v = nil
			if step.Kind == eventpath.Key {
				v = container.member(step.Key)
			}
		case traits.Lister:
			v = nil
			if step.Kind == eventpath.Index && step.Index < sizeOf(container) {
				r.spend(lookUpWork)
				v = container.Get(types.Int(step.Index))
			}
		default:
			return nil
		}
	}
	return v
}

// valueOfSubject is valueAt for the one path that the evaluator has read, perhaps in the pass that all filters share.
func (r *run) valueOfSubject(path eventpath.Path) ref.Val {
	if r.subjectValue == nil {
		name, _ := path.Attribute()
		r.subjectValue = r.attribute(name, r.subject)
	}
	return r.subjectValue
}

func (r *run) wholeData() ref.Val {
	switch data := r.event.Data(); {
	case r.data != nil || data.Kind == event.NoData:
	case data.Kind == event.JSONData:
		r.spend(len(data.Bytes) / comparedBytes)
		r.data = r.fromJSON(jsonscan.Trim(data.Bytes))
	default:
		r.data = types.String(data.Bytes)
	}
	return r.data
}

// allAttributes returns the value of ce.
func (r *run) allAttributes() ref.Val {
	if r.attributes == nil {
		o := &object{run: r, positions: map[string]int{}}
		for a := range r.event.Attributes() {
			o.add(member{key: a.Name, value: r.attribute(a.Name, expr.FromAttribute(a.Value, a.Type, true))})
		}
		r.attributes = o
	}
	return r.attributes
}

// attribute is convert, except that the attribute time gives a timestamp.
func (r *run) attribute(name string, v expr.Value) ref.Val {
	if name != "time" || v.Kind != expr.String {
		return r.convert(v)
	}
	r.spend(timeWork + len(v.Text))
	// An event's time is RFC 3339, which has lower-case letters and leap seconds where package time has not.
	t, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(v.Text), ":60", ":59", 1))
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Timestamp{Time: t}
}

func (r *run) fromJSON(raw string) ref.Val {
	if raw == "null" {
		return types.NullValue
	}
	if raw[0] == '"' && strings.Contains(raw, `\`) {
		r.spend(unescapeWork * len(raw))
		r.keep(len(raw))
	}
	return r.convert(expr.FromData(eventpath.FromJSON(raw)))
}

// convert returns a value of the event as CEL's, or nil if it is missing.
func (r *run) convert(v expr.Value) ref.Val {
	switch v.Kind {
	case expr.Missing:
		return nil
	case expr.JSONNull:
		return types.NullValue
	case expr.String:
		return types.String(v.Text)
	case expr.Integer:
		return types.Int(v.Int)
	case expr.Boolean:
		return types.Bool(v.Int != 0)
	case expr.Number:
		return r.number(v.Text)
	}
	r.keep(containerBytes)
	if v.Text[0] == '{' {
		return &object{run: r, raw: v.Text}
	}
	// An array is read at once, since nearly every use of one goes through it. The objects in it are not.
	r.spend(len(v.Text))
	var elements []ref.Val
	for raw := range jsonscan.Elements(v.Text) {
		r.spend(itemWork)
		r.keep(elementBytes)
		elements = append(elements, r.fromJSON(raw))
	}
	return types.NewRefValList(adapter, elements)
}

// maxExact is the size from which a double cannot tell a whole number from the next.
const maxExact = 1 << 53

// number reads a JSON number as a double, unless it is a whole number that a double would blur and 64 bits hold.
func (r *run) number(text string) ref.Val {
	r.spend(digitWork * len(text))
	f, moreWork := expr.ParseDouble(text)
	r.spend(moreWork)
	if -maxExact < f && f < maxExact {
		return types.Double(f)
	}
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(i)
	}
	if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(u)
	}
	return types.Double(f)
}

func sizeOf(container traits.Sizer) int { return int(container.Size().(types.Int)) }

// An object is a JSON object, or the attributes, as a CEL map. It searches its text for the first few keys that it is
// asked for, and lists all of its members once that is cheaper or cannot be avoided.
type object struct {
	run     *run
	raw     string
	members []member
	// positions is nil until members has them all. Until then members has the keys that were asked for, found or not.
	positions map[string]int
	keys      traits.Lister // It is nil until the object is iterated.
}

type member struct {
	key, raw string
	value    ref.Val // It is nil until it is used.
}

// maxSearches is about how many searches of an object cost as much as listing it.
const maxSearches = 4

// member returns the value of the first member with a key, or nil.
func (o *object) member(key string) ref.Val {
	o.run.spend(lookUpWork + len(key)/searchedBytes)
	i := o.position(key)
	if i < 0 {
		return nil
	}
	m := &o.members[i]
	if m.value == nil && m.raw != "" {
		m.value = o.run.fromJSON(m.raw)
	}
	return m.value
}

func (o *object) position(key string) int {
	if o.positions == nil {
		if i := slices.IndexFunc(o.members, func(m member) bool { return m.key == key }); i >= 0 {
			return i
		}
		if len(o.members) < maxSearches {
			o.run.spend(itemWork + len(o.raw) + unescapeWork*len(key))
			o.run.keep(memberBytes + len(key))
			o.members = append(o.members, member{key: key, raw: gjson.Get(o.raw, gjson.Escape(key)).Raw})
			return len(o.members) - 1
		}
		o.list()
	}
	if i, found := o.positions[key]; found {
		return i
	}
	return -1
}

func (o *object) list() {
	if o.positions != nil {
		return
	}
	o.run.spend(2*itemWork + len(o.raw))
	o.run.keep(2 * containerBytes)
	o.members, o.positions = nil, map[string]int{}
	for key, raw := range jsonscan.Members(o.raw) {
		o.add(member{key: key, raw: raw})
	}
}

func (o *object) add(m member) {
	o.run.spend(2 * itemWork)
	if _, taken := o.positions[m.key]; !taken {
		o.run.keep(memberBytes + len(m.key))
		o.positions[m.key] = len(o.members)
		o.members = append(o.members, m)
	}
}

// The methods below make an object a traits.Mapper.

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	text, isString := key.(types.String)
	if !isString {
		return nil, false
	}
	v := o.member(string(text))
	return v, v != nil
}

func (o *object) Get(key ref.Val) ref.Val {
	if v, found := o.Find(key); found {
		return v
	}
	return types.NewErr(noSuchKey+"%v", key)
}

func (o *object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *object) Size() ref.Val {
	o.list()
	return types.Int(len(o.members))
}

func (o *object) Iterator() traits.Iterator {
	if o.keys == nil {
		o.list()
		o.run.keep(elementBytes * len(o.members))
		keys := make([]ref.Val, len(o.members))
		for i, m := range o.members {
			keys[i] = types.String(m.key)
		}
		o.keys = types.NewRefValList(adapter, keys)
	}
	return o.keys.Iterator()
}

func (o *object) IsZeroValue() bool           { return sizeOf(o) == 0 }
func (o *object) Equal(other ref.Val) ref.Val { return types.Bool(o.run.equal(o, other)) }
func (o *object) Type() ref.Type              { return types.MapType }
func (o *object) Value() any                  { return o }

func (o *object) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.MapType:
		return o
	case types.TypeType:
		return types.MapType
	}
	return types.NoSuchOverloadErr()
}

func (o *object) ConvertToNative(reflect.Type) (any, error) { return nil, errors.ErrUnsupported }

// A sortedMap is a map that an expression wrote. cel-go would iterate it in a different order each time, and the
// verdict could follow.
type sortedMap struct {
	traits.Mapper
	keys traits.Lister
}

func (m *sortedMap) Iterator() traits.Iterator { return m.keys.Iterator() }
func (m *sortedMap) IsZeroValue() bool         { return sizeOf(m) == 0 }

func sortKeys(m traits.Mapper) *sortedMap {
	keys := slices.SortedFunc(items(m), func(a, b ref.Val) int {
		if comparer, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
			order, _ := comparer.Compare(b).(types.Int)
			return int(order)
		}
		return strings.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return &sortedMap{m, types.NewRefValList(adapter, keys)}
}
