package delivery

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// refreshTimeout bounds a refresh with its load and save, since no attempt's context does.
	refreshTimeout = 30 * time.Second
	// closeGrace is how long Close waits before it abandons a refresh.
	closeGrace = 2 * time.Second
)

// refreshes owns a Sender's token refreshes. They are rare, so they go through net/http, under the same address policy
// and limits as deliveries.
type refreshes struct {
	client       *http.Client
	proxySecrets secrets
	ctx          context.Context
	cancel       context.CancelFunc

	mu   sync.Mutex
	last map[string]*flight // by lineage; the latest, until it has ended
}

// A flight is one refresh, for all the attempts that wait for it.
type flight struct {
	credential *Credential
	done       chan struct{} // closed once the rest is set
	grant      *grant
	err        error
}

func newRefreshes(dialer *net.Dialer, config *tls.Config, proxy *proxyRoute) *refreshes {
	r := &refreshes{last: map[string]*flight{}, proxySecrets: proxy.secrets(), client: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: cappedTransport{sinkHosts{proxy: proxy, direct: &http.Transport{
			DialContext:            dialer.DialContext,
			TLSClientConfig:        config.Clone(),
			TLSHandshakeTimeout:    refreshTimeout,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxAnswerHead,
		}}},
	}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// start runs a refresh after those of the same lineage, so that the endpoints of two versions of a subscription do not
// both spend one refresh token. The refresh is given the one that it waited for, or nil.
func (r *refreshes) start(lineage string, f *flight, refresh func(ctx context.Context, previous *flight)) {
	r.mu.Lock()
	previous := r.last[lineage]
	r.last[lineage] = f
	r.mu.Unlock()
	go func() {
		defer close(f.done)
		if previous != nil {
			<-previous.done
		}
		ctx, cancel := context.WithTimeout(r.ctx, refreshTimeout)
		defer cancel()
		refresh(ctx, previous)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.last[lineage] == f {
			delete(r.last, lineage)
		}
	}()
}

func (r *refreshes) close() {
	defer r.cancel()
	defer time.AfterFunc(closeGrace, r.cancel).Stop()
	r.mu.Lock()
	var running []chan struct{}
	for _, f := range r.last {
		running = append(running, f.done)
	}
	r.mu.Unlock()
	for _, done := range running {
		<-done
	}
}
