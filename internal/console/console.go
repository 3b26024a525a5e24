// Package console serves the web console: plain ES modules and style sheets, embedded as they are written.
// The pages hold no data. They read it from the REST API, with the token that the user signs in with.
package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"
)

//go:embed static
var static embed.FS

// securityPolicy admits only the console's own files and the API beside them. Trusted Types without any policy
// makes the browser refuse every way of turning a string into markup, so an event's text can only be text.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes stands in for package mime, which on Windows asks the registry and may call a module text/plain.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the console's page at "/" and its files below "/console/". Only pages of the given origins, which have
// passed CheckAncestor, may embed it.
func Handler(frameAncestors []string) http.Handler {
	policy := securityPolicy + "; frame-ancestors " + cmp.Or(strings.Join(frameAncestors, " "), "'none'")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		serve(w, r)
	})
}

var ancestor = regexp.MustCompile(`^('self'|https?://(\*\.)?[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*(:([0-9]{1,5}|\*))?/?)$`)

// CheckAncestor refuses what a browser would ignore or misread in a policy, and what would let any site embed the console.
func CheckAncestor(origin string) error {
	if !ancestor.MatchString(origin) {
		return fmt.Errorf("%.100q is no origin such as https://app.example.com or https://*.example.com, nor 'self' with its quotes", origin)
	}
	return nil
}

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")

	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "The console is only read. To publish an event, POST it to /events.", http.StatusMethodNotAllowed)
		return
	}
	name, content, ok := find(r.URL.Path)
	if !ok {
		http.Error(w, "The console has no such file. Its page is at /.", http.StatusNotFound)
		return
	}
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	// Revalidating every file keeps a browser from mixing the modules of two releases.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// find returns the embedded file that a URL path names.
func find(urlPath string) (name string, content []byte, ok bool) {
	if urlPath == "/" {
		name = "index.html"
	} else if name, ok = strings.CutPrefix(urlPath, "/console/"); !ok || path.Ext(name) == ".html" {
		return "", nil, false // the page's relative links work only from "/"
	}
	content, err := fs.ReadFile(static, "static/"+name)
	return name, content, err == nil
}
