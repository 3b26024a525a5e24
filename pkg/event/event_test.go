package event

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"golang.org/x/net/http/httpguts"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

func mustParse(t testing.TB, text string) Event {
	t.Helper()
	e, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestNewNormalizesTheKindOfData(t *testing.T) {
	for _, c := range []struct {
		contentType string
		data        Data
		want        DataKind
	}{
		{"", Data{JSONData, "{}"}, JSONData},
		{"", Data{TextData, "{"}, TextData},
		{"", Data{TextData, "\xff"}, BinaryData},
		{"application/json", Data{TextData, "{}"}, JSONData},
		{"text/plain", Data{JSONData, "{}"}, TextData},
		{"image/png", Data{BinaryData, "abc"}, BinaryData},
		{"image/png", Data{NoData, ""}, NoData},
	} {
		attributes := slices.Collect(mustParse(t, with("")).Attributes())
		if c.contentType != "" {
			attributes = append(attributes, Attribute{Name: "DataContentType", Value: c.contentType})
		}
		if e, err := New(attributes, c.data); err != nil || e.Data() != (Data{c.want, c.data.Bytes}) {
			t.Errorf("%q, %v: got %v, %v", c.contentType, c.data, e.Data(), err)
		}
	}
}

func TestNewRefuses(t *testing.T) {
	base := slices.Clip(slices.Collect(mustParse(t, with("")).Attributes()))
	for _, a := range []Attribute{{"ID", "2", String}, {"n", "07", Integer}, {"b", "TRUE", Boolean}, {"x", "", 9}, {"data", "", String}} {
		if _, err := New(append(base, a), Data{}); err == nil {
			t.Errorf("took %v", a)
		}
	}
	for _, data := range []Data{{JSONData, `1,"id":"2"`}, {9, ""}} {
		if _, err := New(base, data); err == nil {
			t.Errorf("took %v", data)
		}
	}
}

// The record is stored, so this text must stay readable for ever.
const goldenRecord = "\x01\x01\x3e\x00\x00" + "\x00\x0b\x03\x00\x00specversion1.0" + "\x00\x02\x01\x00\x00id1" +
	"\x00\x06\x02\x00\x00source/s" + "\x00\x04\x01\x00\x00typet" + "\x01\x01\x01\x00\x00n7" + "[1]"

func TestRecordFormat(t *testing.T) {
	if got := mustParse(t, with(`"n":7,"data":[1]`)).Record(); got != goldenRecord {
		t.Errorf("got %q", got)
	}
	if _, err := FromRecord("\x02" + goldenRecord[1:]); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format gave %v", err)
	}
	for n := range len(goldenRecord) - len("[1]") {
		if _, err := FromRecord(goldenRecord[:n]); err == nil {
			t.Errorf("took a record cut at %d", n)
		}
	}
}

func TestReadingDoesNotAllocate(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		e, _ := FromRecord(goldenRecord)
		if n, _ := e.Attribute("n"); e.ID()+e.Source()+e.Type()+n.Value+e.Data().Bytes != "1/st7[1]" {
			t.Error("wrong values")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAcceptedAndZero(t *testing.T) {
	var zero Event
	if zero.ID() != "" || zero.Data().Kind != NoData || !zero.Accepted().IsZero() {
		t.Error("the zero event is not empty")
	}
	now := time.Now()
	if e := zero.WithAccepted(now); !e.Accepted().Equal(now) || !e.WithAccepted(time.Time{}).Accepted().IsZero() {
		t.Error("the time was not kept and cleared")
	}
}

func TestEncodingJSON(t *testing.T) {
	text := `[null,` + with(`"data":1.10`) + `]`
	var events []Event
	if err := json.Unmarshal([]byte(text), &events); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(events); err != nil || string(got) != text {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestSDKRoundTrip(t *testing.T) {
	for _, text := range []string{
		with(""),
		with(`"subject":"é","time":"2026-03-01T09:30:00.19+05:30","dataschema":"https://example.com/s","a":true,"b":-7,"c":"7","data":{"z":1.10,"a":2}`),
		with(`"datacontenttype":"text/plain","data":"a\nb"`),
		with(`"datacontenttype":"image/png","data_base64":"AAEC"`),
		with(`"data_base64":"e30="`),
	} {
		sdk, err := mustParse(t, text).ToSDK()
		if err != nil {
			t.Fatal(err)
		}
		if back, err := FromSDK(sdk); err != nil || string(back.AppendJSON(nil)) != text {
			t.Errorf("%s came back as %s, %v", text, back.AppendJSON(nil), err)
		}
		// Each side also reads the JSON that the other writes.
		var theirs cloudevents.Event
		if err := json.Unmarshal([]byte(text), &theirs); err != nil {
			t.Fatal(err)
		}
		written, _ := json.Marshal(theirs)
		if got, want := mustParse(t, string(written)).Data(), mustParse(t, text).Data(); got != want {
			t.Errorf("the SDK's %s has the data %v, want %v", written, got, want)
		}
	}
	if _, err := FromSDK(cloudevents.Event{}); err == nil {
		t.Error("took the SDK's zero event")
	}
}

func values(e Event) map[string]string {
	m := map[string]string{}
	for a := range e.Attributes() {
		m[a.Name] = a.Value
	}
	return m
}

// FuzzReadHTTP checks that whatever is accepted survives every encoding.
func FuzzReadHTTP(f *testing.F) {
	const small = 1000 // larger seeds only slow the fuzzer down
	for _, c := range accepted {
		f.Add(c.header, c.body[:min(len(c.body), small)])
	}
	for _, c := range refused {
		f.Add(c.header, c.body)
	}
	f.Fuzz(func(t *testing.T, header, body string) {
		events, err := ReadHTTP(headers(header), []byte(body), 0)
		if _, ok := errors.AsType[*InputError](err); err != nil && !ok {
			t.Fatalf("%T: %v", err, err)
		}
		for _, e := range events {
			if back, err := FromRecord(e.Record()); err != nil || back != e {
				t.Fatalf("record %q: %v", e.Record(), err)
			}
			if back, err := New(slices.Collect(e.Attributes()), e.Data()); err != nil || back != e {
				t.Fatalf("New made %q of %q: %v", back.Record(), e.Record(), err)
			}
			checkJSONRoundTrip(t, e)
			checkBinaryRoundTrip(t, e)
		}
	})
}

func checkJSONRoundTrip(t *testing.T, e Event) {
	text := e.AppendJSON(nil)
	back, err := Parse(text)
	want := e.Data()
	if want.Kind == JSONData {
		want.Bytes = jsonscan.Trim(want.Bytes)
	}
	if err != nil || !json.Valid(text) || back.attributes() != e.attributes() || back.Data() != want {
		t.Fatalf("%s came back as %q, %v", text, back.Record(), err)
	}
}

func checkBinaryRoundTrip(t *testing.T, e Event) {
	header := http.Header{}
	for name, value := range e.BinaryHeaders() {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			t.Fatalf("unsafe header %q: %q", name, value)
		}
		header[name] = []string{value}
	}
	contentType := header.Get("Content-Type")
	if strings.HasPrefix(mediaType(contentType), "application/cloudevents") {
		return // the binding cannot tell such data from structured mode
	}
	want := values(e)
	if contentType != "" {
		want["datacontenttype"] = contentType
	}
	back, err := ReadHTTP(header, []byte(e.BinaryBody()), 0)
	if len(want) <= maxAttributes && (err != nil || !maps.Equal(values(back[0]), want) || back[0].BinaryBody() != e.BinaryBody()) {
		t.Fatalf("%q came back as %v, %v", e.Record(), back, err)
	}
}

func FuzzFromRecord(f *testing.F) {
	f.Add(goldenRecord)
	f.Fuzz(func(t *testing.T, record string) {
		e, err := FromRecord(record)
		if err != nil {
			return
		}
		attributes := slices.Collect(e.Attributes())
		if again := encodeRecord(attributes, e.Data(), recordSize(attributes, e.Data())); again != record {
			t.Fatalf("%q was written again as %q", record, again)
		}
	})
}
