package event

import (
	"slices"
	"strings"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
)

// Debezium names an extension after each field of a change's source, with its case, and after each field of its
// transaction. So txId and txid are in every event from PostgreSQL.
func TestDebeziumTransactionIDInEveryForm(t *testing.T) {
	for _, c := range []struct{ source, transaction, want string }{
		{"7", "", "7"}, // An empty value stands for null.
		{"", "7", "7"},
		{"7", "7", "7"},
		{"7", "7:5319", "7:5319"},
		{"7:5319", "7", "7:5319"},
	} {
		members, header := `"iodebeziumxmin":null`, binaryMode
		attributes := slices.Collect(mustParse(t, with("")).Attributes())
		sdk, err := mustParse(t, with("")).ToSDK()
		if err != nil {
			t.Fatal(err)
		}
		extensions := map[string]any{}
		sdk.Context.(*cloudevents.EventContextV1).Extensions = extensions
		for _, a := range []Attribute{{Name: "iodebeziumtxId", Value: c.source}, {Name: "iodebeziumtxid", Value: c.transaction}} {
			if a.Value == "" {
				members += `,"` + a.Name + `":null`
				extensions[a.Name] = nil
				continue
			}
			members += `,"` + a.Name + `":"` + a.Value + `"`
			header += "ce-" + a.Name + ": " + a.Value + "\n"
			attributes, extensions[a.Name] = append(attributes, a), a.Value
		}

		want := with(`"iodebeziumtxid":"` + c.want + `"`)
		for form, read := range map[string]func() ([]Event, error){
			"structured": func() ([]Event, error) { return ReadHTTP(headers(structured), []byte(with(members)), 0) },
			"batch":      func() ([]Event, error) { return ReadHTTP(headers(batched), []byte("["+with(members)+"]"), 0) },
			"binary":     func() ([]Event, error) { return ReadHTTP(headers(header), nil, 0) },
			"New":        func() ([]Event, error) { return single(New(attributes, Data{})) },
			"SDK":        func() ([]Event, error) { return single(FromSDK(sdk)) },
		} {
			if events, err := read(); err != nil {
				t.Errorf("%v, %s: %v", c, form, err)
			} else if got := string(events[0].AppendJSON(nil)); got != want {
				t.Errorf("%v, %s: got %s", c, form, strings.TrimPrefix(got, "{"+required))
			}
		}
	}
}
