package source

import (
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/pkg/event"
)

// The values of a NATS source's start.
const (
	startEarliest = "earliest"
	startLatest   = "latest"
)

// ReadsFrom returns the time of the first message for a NATS source that was pointed at its stream at the given time.
// It is zero for one that reads all that the stream has.
func ReadsFrom(s resource.SourceSettings, pointed time.Time) time.Time {
	if s.Start == startLatest {
		return pointed
	}
	return time.Time{}
}

// ConvertMessage makes the events of a NATS message. One that claims to be a CloudEvent passes as it is, or is refused.
// Any other is converted as a webhook's body is. The error is an *event.InputError.
func (s *Source) ConvertMessage(r Request) (Result, error) {
	switch {
	case declaresCloudEvent(r.Header):
		// The NATS binding is the HTTP one, but for ce-datacontenttype, which ReadHTTP takes too.
		events, err := event.ReadHTTP(r.Header, []byte(r.Body), event.MaxSize)
		return Result{Events: events}, err
	case looksLikeJSON(r.Body) && gjson.Get(r.Body, "specversion").Exists():
		// Version 1.0.2 of the binding has no headers, and the Go SDK sends none in structured mode.
		ev, err := event.Parse([]byte(r.Body))
		if err != nil {
			return Result{}, err
		}
		return Result{Events: []event.Event{ev}}, nil
	}
	return s.Convert(r)
}

func declaresCloudEvent(header http.Header) bool {
	return header.Get("Ce-Specversion") != "" || strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "application/cloudevents")
}

func refuseNATSFields(p *strictjson.Problems, s resource.SourceSettings) {
	for _, f := range []struct {
		name string
		set  bool
	}{{"url", s.URL != ""}, {"stream", s.Stream != ""}, {"subject", s.Subject != ""}, {"start", s.Start != ""}, {"credential", s.Credential != nil}} {
		if f.set {
			p.Addf("/"+f.name, "%s is only for the kind nats; remove it", f.name)
		}
	}
}

func checkNATS(p *strictjson.Problems, s resource.SourceSettings) {
	if len(s.Secrets) > 0 {
		p.Addf("/secrets", "a NATS source signs in with credential; remove secrets")
	}
	if s.Verify != (resource.Verification{}) {
		p.Addf("/verify", "verify is only for the kind generic; remove it")
	}
	_, err := natssubject.ParseSourceURL(s.URL)
	p.Add("/url", err)
	p.Add("/stream", natssubject.CheckStream(s.Stream))
	if s.Subject != "" {
		p.Add("/subject", natssubject.CheckFilter(s.Subject))
	}
	if s.Start != "" && s.Start != startEarliest && s.Start != startLatest {
		p.Addf("/start", "start is earliest or latest")
	}
	if s.Credential != nil {
		p.Add("/credential", natssubject.CheckCredential(*s.Credential))
	}
}
