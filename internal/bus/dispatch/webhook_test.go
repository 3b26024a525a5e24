package dispatch

import (
	"errors"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// The results are those that Apache 2.4 causes with SSLVerifyClient in a Location.
func TestALateRequestForACertificateIsExplained(t *testing.T) {
	for want, result := range map[string]delivery.Result{
		"--sink-cert":                 {Err: errors.New("reading the answer: local error: tls: no renegotiation")},
		"after the TLS 1.3 handshake": {Status: 403, Excerpt: "Reason: Cannot perform Post-Handshake Authentication.<br />"},
		"403 Forbidden: not for you":  {Status: 403, Excerpt: "not for you"},
	} {
		if r := responseTo(result, nil); !strings.Contains(r.Detail, want) || r.Verdict != lane.Retry || r.Excerpt != result.Excerpt {
			t.Errorf("%+v gave %+v", result, r)
		}
	}
}
