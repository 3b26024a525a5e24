package event_test

import (
	"fmt"
	"log"
	"net/http"

	"github.com/eventbus/eventbus/pkg/event"
)

func ExampleParse() {
	e, err := event.Parse([]byte(`{"id": "1", "source": "/shop", "type": "order.paid", "tenantId": 7, "data": {"total": 9.50}}`))
	if err != nil {
		log.Fatal(err)
	}
	tenant, _ := e.Attribute("tenantid")
	fmt.Println(e.Type(), tenant.Value, e.Data().Bytes)

	_, err = event.Parse([]byte(`{"id": "1", "source": "/shop", "type": "order.paid", "time": "noon"}`))
	fmt.Println(err)
	// Output:
	// order.paid 7 {"total": 9.50}
	// /time: attribute "time" is "noon", and must be an RFC 3339 time such as 2026-03-01T09:30:00Z
}

func ExampleReadHTTP() {
	header := http.Header{}
	header.Set("ce-id", "1")
	header.Set("ce-source", "/shop")
	header.Set("ce-type", "order.paid")
	header.Set("ce-subject", "caf%C3%A9")
	header.Set("Content-Type", "application/json")
	events, err := event.ReadHTTP(header, []byte(`{"total":9.50}`), event.MaxSize)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(events[0].AppendJSON(nil)))
	// Output:
	// {"specversion":"1.0","id":"1","source":"/shop","type":"order.paid","datacontenttype":"application/json","subject":"café","data":{"total":9.50}}
}

func ExampleEvent_BinaryHeaders() {
	e, err := event.New([]event.Attribute{
		{Name: "id", Value: "1"},
		{Name: "source", Value: "/disks"},
		{Name: "type", Value: "disk.full"},
		{Name: "subject", Value: "99% used"},
		{Name: "datacontenttype", Value: "text/plain"},
	}, event.Data{Kind: event.TextData, Bytes: "free some space"})
	if err != nil {
		log.Fatal(err)
	}
	for name, value := range e.BinaryHeaders() {
		fmt.Printf("%s: %s\n", name, value)
	}
	fmt.Println(e.BinaryBody())
	// Output:
	// Ce-Specversion: 1.0
	// Ce-Id: 1
	// Ce-Source: /disks
	// Ce-Type: disk.full
	// Ce-Subject: 99%25%20used
	// Content-Type: text/plain
	// free some space
}
