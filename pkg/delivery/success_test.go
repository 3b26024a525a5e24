package delivery

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
)

var bareSuccesses = map[string]bool{
	noContent: true,
	"HTTP/1.1 204 No Content\r\nKeep-Alive: timeout=5, max=100\r\nkeep-alive: timeout=9\r\n\r\n":                    true,
	"HTTP/1.1 200 OK\r\nDate: Tue, 01 Jan 2030 00:00:00 GMT\r\ncontent-length: 0\r\nConnection: Keep-Alive\r\n\r\n": true,

	"HTTP/1.1 200 OK\r\n\r\n":                                       false,
	"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n":                  false,
	"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n":                      false,
	"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n 1: 2\r\n\r\n":         false,
	"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n":          false,
	"HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n": false,
	"HTTP/1.0 204 No Content\r\n\r\n":                               false,
	"HTTP/1.1 2045 No Content\r\n\r\n":                              false,
	"HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n":                false,
	noContent + noContent:                                           false,
}

func TestBareSuccess(t *testing.T) {
	for answer, want := range bareSuccesses {
		if _, _, got := bareSuccess([]byte(answer)); got != want {
			t.Errorf("%q: got %t", answer, got)
		}
	}
}

func FuzzBareSuccessAgreesWithNetHTTP(f *testing.F) {
	for answer := range bareSuccesses {
		f.Add(answer)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		status, keepAlive, ok := bareSuccess([]byte(answer))
		if !ok {
			return
		}
		reader := bufio.NewReaderSize(strings.NewReader(answer), len(answer))
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != status || response.Body != http.NoBody || response.Close || reader.Buffered() > 0 {
			t.Errorf("took for a bare %d: %+v, followed by %d bytes", status, response, reader.Buffered())
		}
		if want := response.Header.Get("Keep-Alive"); parseKeepAlive(string(keepAlive)) != parseKeepAlive(want) {
			t.Errorf("took Keep-Alive for %q, not %q", keepAlive, want)
		}
	})
}
