package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
)

func get(method, target, etag string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler(nil).ServeHTTP(answer, request)
	return answer
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := "/console" + strings.TrimPrefix(name, "static")
		if path.Base(name) == "index.html" {
			target = "/"
		}
		answer := get(http.MethodGet, target, "")
		header := answer.Header()
		if answer.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != securityPolicy+"; frame-ancestors 'none'" {
			t.Errorf("%s: status %d with %v", target, answer.Code, header)
		}
		if again := get(http.MethodGet, target, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: status %d, want 304", target, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, target := range []string{"/console/", "/console/lib", "/console/lib/", "/console/index.html", "/console/../console.go", "/main.js"} {
		if answer := get(http.MethodGet, target, ""); answer.Code != http.StatusNotFound {
			t.Errorf("%s: status %d, want 404", target, answer.Code)
		}
	}
	if answer := get(http.MethodPost, "/", ""); answer.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST /: status %d, want 405", answer.Code)
	}
}
