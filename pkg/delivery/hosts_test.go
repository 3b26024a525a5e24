package delivery

import (
	"context"
	"crypto/x509"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// resolverOf knows one name, which is at 127.0.0.1. It answers over pipes, so no query leaves the process.
func resolverOf(name string) *net.Resolver {
	answer := func(pipe net.Conn) {
		defer pipe.Close()
		var size uint16
		var m dnsmessage.Message
		if binary.Read(pipe, binary.BigEndian, &size) != nil || m.Unpack(must(io.ReadAll(io.LimitReader(pipe, int64(size))))) != nil {
			return
		}
		m.Response, m.Authoritative = true, true
		if q := m.Questions[0]; q.Name.String() != name+"." {
			m.RCode = dnsmessage.RCodeNameError
		} else if q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
			}}
		}
		packed := must(m.Pack())
		_, _ = pipe.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...))
	}
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answer(server)
		return client, nil
	}}
}

func TestAnInternationalNameIsTheSameEverywhere(t *testing.T) {
	// The test server's certificate covers *.example.com.
	for written, want := range map[string]string{"MÜNCHEN.example.com": "xn--mnchen-3ya.example.com", "Ü_1.example.com": "xn--_1-wka.example.com"} {
		requests := make(chan *http.Request, 2)
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests <- r
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"access_token":"t0ken"}`)
		}))
		defer server.Close()
		roots := x509.NewCertPool()
		roots.AddCert(server.Certificate())
		s := localSender(t, Config{RootCAs: roots})
		s.dialer.Resolver = resolverOf(want)

		url := strings.Replace(server.URL, "127.0.0.1", written, 1)
		credential := &Credential{Type: ClientCredentials, Identifier: "id", Secret: "s3cret", TokenEndpoint: url + "/token"}
		if result := must(s.Endpoint(Target{URL: url + "/hook", Credential: credential}, nil)).Send(t.Context(), message()); !result.OK() {
			t.Fatalf("%s: %+v", written, result)
		}
		for _, path := range []string{"/token", "/hook"} {
			if r := await(t, requests); r.URL.Path != path || r.TLS.ServerName != want || !strings.HasPrefix(r.Host, want+":") {
				t.Errorf("%s was asked of %s, under the TLS name %s", r.URL.Path, r.Host, r.TLS.ServerName)
			}
		}
	}
}
