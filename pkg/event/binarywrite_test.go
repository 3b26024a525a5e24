package event

import (
	"encoding/base64"
	"fmt"
	"maps"
	"testing"
)

func TestCharsetAgreesWithTheBinaryBody(t *testing.T) {
	bytes := func(s string) string { return `"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(s)) + `"` }
	const kept = ""
	for _, c := range []struct{ label, data, wantLabel, wantBody string }{
		{"text/plain; charset=iso-8859-1", `"data":"café €"`, "text/plain; charset=utf-8", "café €"},
		{`text/csv;Charset="Shift_JIS"; header=present`, `"data":"円"`, "text/csv; charset=utf-8; header=present", "円"},
		{"application/x-notes; charset=us-ascii", `"data":"é"`, "application/x-notes; charset=utf-8", "é"},
		{"application/json; charset=windows-1252", `"data":["é"]`, "application/json; charset=utf-8", `["é"]`},
		{"text/plain; charset=UTF-16", `"data":"hi\n"`, "text/plain; charset=utf-8", "hi\n"},
		{"application/json; charset=utf-16", bytes("\xff\xfe1\x00"), "application/json; charset=utf-8", "1"},

		{"text/plain;charset=ISO-8859-1", `"data":"cafe"`, kept, "cafe"},
		{"text/plain; charset=iso-8859-1", bytes("caf\xe9"), kept, "caf\xe9"},
		{"text/plain; charset=utf-16le", bytes("h\x00i\x00"), kept, "h\x00i\x00"},
		{"text/plain; charset=utf-16be", bytes("\x04\x34\x04\x30"), kept, "\x04\x34\x04\x30"},
		{"text/plain; charset=iso-2022-jp", bytes("\x1b$B1_\x1b(B"), kept, "\x1b$B1_\x1b(B"},
		{`text/plain;format=flowed;charset="UTF-8"`, `"data":"é"`, kept, "é"},
		{"text/plain; format=flowed", `"data":"é"`, kept, "é"},
		{"text/plain; charset", `"data":"é"`, kept, "é"},
	} {
		e, err := Parse(fmt.Appendf(nil, `{"id":"1","source":"/","type":"t","datacontenttype":%q,%s}`, c.label, c.data))
		if err != nil {
			t.Fatal(err)
		}
		if c.wantLabel == kept {
			c.wantLabel = c.label
		}
		if label := maps.Collect(e.BinaryHeaders())["Content-Type"]; label != c.wantLabel || e.BinaryBody() != c.wantBody {
			t.Errorf("%s under %s is sent as %q under %s", c.data, c.label, e.BinaryBody(), label)
		}
	}
}

func TestUnencodedBinaryHeaders(t *testing.T) {
	for value, want := range map[string]string{
		"Q1 report": "Q1 report", `50% "off"`: `50% "off"`, "café": "café", "": "",
		" 5%": "%205%25", "a b ": "a%20b%20", "a\r\nX-Extra: 1": "a%0D%0AX-Extra:%201", "a\x00": "a%00",
	} {
		// A record is made directly, because ingest would refuse the control characters.
		attributes := []Attribute{
			{Name: "specversion", Value: "1.0"}, {Name: "id", Value: "1"}, {Name: "source", Value: "/"}, {Name: "type", Value: "t"},
			{Name: "note", Value: value},
		}
		e, err := FromRecord(encodeRecord(attributes, Data{}, recordSize(attributes, Data{})))
		if got := maps.Collect(e.UnencodedBinaryHeaders())["Ce-Note"]; got != want || err != nil {
			t.Errorf("%q is sent as %q, %v", value, got, err)
		}
	}
}
