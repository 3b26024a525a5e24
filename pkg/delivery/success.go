package delivery

import (
	"bytes"
	"net/http"
)

// bareSuccess recognises the usual answer without allocating: a whole 2xx that has no body and keeps the connection.
// Whatever it is not sure of is left to net/http. keepAlive is the value of the first Keep-Alive header.
func bareSuccess(answer []byte) (status int, keepAlive []byte, ok bool) {
	line, rest, _ := bytes.Cut(answer, crlf)
	code, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 20"))
	if !ok || len(code) < 2 || code[0] < '0' || code[0] > '9' || code[1] != ' ' || !printable(line) {
		return 0, nil, false
	}
	status = http.StatusOK + int(code[0]-'0')
	empty := status == http.StatusNoContent
	for !bytes.Equal(rest, crlf) {
		line, rest, _ = bytes.Cut(rest, crlf)
		name, value, ok := bytes.Cut(line, []byte(": "))
		switch {
		case !ok || !plainName(name) || !printable(value), is(name, "Transfer-Encoding"):
			return 0, nil, false
		case is(name, "Connection") && !is(value, "keep-alive"):
			return 0, nil, false
		case is(name, "Keep-Alive") && keepAlive == nil:
			keepAlive = value
		case is(name, "Content-Length"):
			if !is(value, "0") {
				return 0, nil, false
			}
			empty = true
		}
	}
	return status, keepAlive, empty
}

var crlf = []byte("\r\n")

func is(text []byte, want string) bool {
	return len(text) == len(want) && bytes.EqualFold(text, []byte(want))
}

func printable(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}

func plainName(name []byte) bool {
	for _, c := range name {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '-' {
			return false
		}
	}
	return len(name) > 0
}
