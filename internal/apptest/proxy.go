package apptest

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
)

// BehindProxy makes URL that of a reverse proxy, which serves the bus only below the prefix. Like Apache when it
// compresses, the proxy adds -gzip to entity tags.
func (b *Bus) BehindProxy(prefix string) {
	b.t.Helper()
	target, err := url.Parse(b.URL)
	if err != nil {
		b.t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(r *http.Response) error {
		if tag, found := strings.CutSuffix(r.Header.Get("ETag"), `"`); found {
			r.Header.Set("ETag", tag+`-gzip"`)
		}
		return nil
	}
	server := httptest.NewServer(http.StripPrefix(prefix, proxy))
	b.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	b.URL = server.URL
}
