package express

import (
	"bufio"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

const start = "POST /events HTTP/1.1\r\nHost: bus\r\n"

var heads = map[string]bool{
	start + "Content-Length: 2\r\n\r\n{}":                                            true,
	start + "content-length:\t007 \r\nce-id: é\r\nConnection: Keep-Alive\r\n\r\n":    true,
	"POST /buses/a-1/events HTTP/1.1\r\nContent-Length: 0\r\nhost: [::1]:80\r\n\r\n": true,

	start + "\r\n":                                                     false,
	start + "Content-Length: 2\r\n":                                    false,
	start + "Content-Length: +2\r\n\r\n":                               false,
	start + "Content-Length : 2\r\n\r\n":                               false,
	start + "Content-Length: 262145\r\n\r\n":                           false,
	start + "Content-Length: 2\r\ncontent-length: 3\r\n\r\n":           false,
	start + "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n":  false,
	start + "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n":        false,
	start + "Content-Length: 2\r\nConnection: close\r\n\r\n":           false,
	start + "Content-Length: 2\r\nA: b\r\n c: d\r\n\r\n":               false,
	start + "Content-Length: 2\r\nA: b\nC: d\r\n\r\n":                  false,
	start + "Content-Length: 2\r\nHost: other\r\n\r\n":                 false,
	"POST /events HTTP/1.1\r\nContent-Length: 2\r\n\r\n":               false,
	"POST /events HTTP/1.1\r\nHost: a b\r\nContent-Length: 2\r\n\r\n":  false,
	"POST /events HTTP/1.0\r\nHost: bus\r\nContent-Length: 2\r\n\r\n":  false,
	"POST /events?a HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n":  false,
	"POST /%65vents HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n":  false,
	"POST http://a/b HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n": false,
	"PUT /events HTTP/1.1\r\nHost: bus\r\nContent-Length: 2\r\n\r\n":   false,
}

func TestOnlyPlainHeadsAreTaken(t *testing.T) {
	for head, want := range heads {
		if _, got := new(request).parse([]byte(head)); got != want {
			t.Errorf("%q: got %t", head, got)
		}
	}
}

func FuzzParseAgreesWithNetHTTP(f *testing.F) {
	for head := range heads {
		f.Add(head)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got request
		got.parse([]byte(start + "Content-Length: 1\r\nAuthorization: of the last request\r\n\r\n"))
		size, ok := got.parse([]byte(text))
		if !ok {
			return
		}
		reader := bufio.NewReader(strings.NewReader(text))
		want, err := http.ReadRequest(reader)
		if err != nil {
			t.Fatal(err)
		}
		if rest, _ := io.ReadAll(reader); string(rest) != text[size:] {
			t.Errorf("the head ends at %d, not %d", len(text)-len(rest), size)
		}
		if want.Body = nil; !reflect.DeepEqual(&got.Request, want) {
			t.Errorf("got  %+v\nwant %+v", &got.Request, want)
		}
	})
}
