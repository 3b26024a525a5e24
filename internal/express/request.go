package express

import (
	"bytes"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxBody is what is read and thrown away after an early refusal. Next to a larger body, net/http's cost is small.
const maxBody = 256 << 10

// A request is an http.Request with the memory that it points to.
type request struct {
	http.Request
	url    url.URL
	values []string
}

// parse reads a head that has arrived whole, and returns its size. It refuses nothing: whatever could be read in
// two ways, or asks for more than a body of a known length, is not ok, and is for net/http to judge.
func (r *request) parse(arrived []byte) (size int, ok bool) {
	head, _, whole := bytes.Cut(arrived, []byte("\r\n\r\n"))
	if !whole {
		return 0, false
	}
	line, fields, _ := strings.Cut(string(head), "\r\n")
	target, isPost := strings.CutPrefix(line, "POST ")
	path, isCurrent := strings.CutSuffix(target, " HTTP/1.1")
	if !isPost || !isCurrent || !plainPath(path) || !r.parseFields(fields) {
		return 0, false
	}
	length, err := strconv.ParseUint(r.Header.Get("Content-Length"), 10, 64)
	if r.Host = r.Header.Get("Host"); err != nil || length > maxBody || r.Host == "" || !httpguts.ValidHostHeader(r.Host) {
		return 0, false
	}
	delete(r.Header, "Host")
	r.url = url.URL{Path: path}
	r.Method, r.URL, r.RequestURI, r.ContentLength = http.MethodPost, &r.url, path, int64(length)
	r.Proto, r.ProtoMajor, r.ProtoMinor = "HTTP/1.1", 1, 1
	return len(head) + len("\r\n\r\n"), true
}

func (r *request) parseFields(fields string) bool {
	if r.Header == nil {
		r.Header = http.Header{}
	}
	clear(r.Header)
	r.values = r.values[:0]
	for field := range strings.SplitSeq(fields, "\r\n") {
		name, value, ok := strings.Cut(field, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return false
		}
		name, value = http.CanonicalHeaderKey(name), strings.Trim(value, " \t")
		if r.Header[name] != nil || changesTheExchange(name, value) {
			return false
		}
		n := len(r.values)
		r.values = append(r.values, value)
		r.Header[name] = r.values[n : n+1 : n+1]
	}
	return true
}

func changesTheExchange(name, value string) bool {
	switch name {
	case "Transfer-Encoding", "Trailer", "Expect", "Upgrade", "Pragma":
		return true
	case "Connection":
		return !strings.EqualFold(value, "keep-alive")
	}
	return false
}

// plainPath reports whether a target is a path with nothing to unescape, and no query.
func plainPath(target string) bool {
	return strings.HasPrefix(target, "/") && !strings.ContainsFunc(target, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune("/-_.", c)
	})
}
