package source

import (
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
)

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
	_, err := natssubject.ParseURL(s.URL)
	p.Add("/url", err)
	if s.Stream == "" {
		p.Addf("/stream", "stream is required: the name of the JetStream stream to read")
	}
	if s.Start != "" && s.Start != "earliest" && s.Start != "latest" {
		p.Addf("/start", "start is earliest or latest")
	}
	if s.Credential != nil {
		p.Add("/credential", natssubject.CheckCredential(*s.Credential))
	}
}
