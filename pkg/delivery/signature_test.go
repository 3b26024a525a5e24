package delivery

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var rotating = []string{"whsec_" + strings.Repeat("n", 32), "whsec_" + strings.Repeat("o", 32)}

func TestASecretStopsSigningWhenItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := endpointFor(t, Target{URL: "http://127.0.0.1", SigningSecrets: rotating, SigningExpiries: []time.Time{{}, time.Now().Add(time.Hour)}})
		signedWith := func(secret string) bool {
			var request buffer
			if err := e.build(&request, message(), nil, false, time.Now()); err != nil {
				t.Fatal(err)
			}
			r := must(http.ReadRequest(bufio.NewReader(bytes.NewReader(request.bytes))))
			return Verify([]string{secret}, r.Header, must(io.ReadAll(r.Body))) == nil
		}
		time.Sleep(time.Hour - time.Nanosecond)
		if !signedWith(rotating[0]) || !signedWith(rotating[1]) {
			t.Error("a signature is missing just before the overlap ends")
		}
		time.Sleep(time.Nanosecond)
		if !signedWith(rotating[0]) || signedWith(rotating[1]) {
			t.Error("the new secret is not the only one that signs after the overlap")
		}
	})
}

func TestExpiriesThatWouldLeaveNoSignatureAreRefused(t *testing.T) {
	for _, expiries := range [][]time.Time{{{}}, {time.Now(), time.Now()}} {
		if _, err := localSender(t, Config{}).Endpoint(Target{URL: "http://127.0.0.1", SigningSecrets: rotating, SigningExpiries: expiries}, nil); err == nil {
			t.Errorf("%v was accepted", expiries)
		}
	}
}
