package webhook

import (
	"bufio"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
)

var urls = map[string]URL{
	"http://example.com":            {Origin{false, "example.com", "80"}, "example.com", "/"},
	"HTTPS://Example.com:443?a=b":   {Origin{true, "example.com", "443"}, "Example.com:443", "/?a=b"},
	"https://bücher.example/a%2Fé|": {Origin{true, "xn--bcher-kva.example", "443"}, "xn--bcher-kva.example", "/a%2F%C3%A9%7C"},
	"http://[::1]:8080//a/../b?é":   {Origin{false, "::1", "8080"}, "[::1]:8080", "//a/../b?%C3%A9"},
}

func TestInternationalNames(t *testing.T) {
	for written, want := range map[string]string{
		"MÜNCHEN.test": "xn--mnchen-3ya.test", "mu\u0308nchen。test": "xn--mnchen-3ya.test", "faß.test": "xn--fa-hia.test",
		"a_b.MÜNCHEN.test": "a_b.xn--mnchen-3ya.test", "r3--a-.MÜNCHEN.test": "r3--a-.xn--mnchen-3ya.test",
		"ｓｈｏｐ.test": "shop.test", "１２７.０.０.１": "127.0.0.1", "my_service": "my_service",
		// These have no mapped form that is a name, and were always accepted.
		"a：1": "xn--a1-zv3n", "a／b": "xn--ab-1u3n", "\u00ad": "xn--kba", "a\u200db": "xn--ab-m1t",
	} {
		got, err := ParseURL("https://" + written + ":8443/")
		if got.Origin != (Origin{true, want, "8443"}) || got.Host != want+":8443" {
			t.Errorf("%q gave %+v, %v", written, got, err)
		}
	}
}

func TestParseURL(t *testing.T) {
	for text, want := range urls {
		if got, err := ParseURL(text); got != want {
			t.Errorf("%s gave %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "example.com/s3cret", "ftp://a/s3cret", "http:///s3cret", "http:s3cret", "http://u:s3cret@a/", "http://a/#s3cret",
		"http://a:0/", "http://a:65536/", "http://a/s3cret x", "http://a/s3cret\n", "http://a/s3cret%zz", "http://a/s3cret?\x7f",
		"http://a/s3cret" + strings.Repeat("x", MaxURL),
	} {
		if _, err := ParseURL(text); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.40q gave %v", text, err)
		}
	}
}

// Whatever is accepted must arrive as one request with the same target and host.
func FuzzParseURL(f *testing.F) {
	for text := range urls {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		url, err := ParseURL(text)
		if err != nil {
			return
		}
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("POST " + url.Target + " HTTP/1.1\r\nHost: " + url.Host + "\r\n\r\n")))
		if err != nil || r.RequestURI != url.Target || r.Host != url.Host {
			t.Fatalf("%+v arrived as %+v, %v", url, r, err)
		}
	})
}

func TestSecretHeader(t *testing.T) {
	for name, want := range map[string]bool{
		"Authorization": true, "X-API-Key": true, "cookie": true, "X-Gitlab-Token": true, "X-Team": false, "Accept": false,
	} {
		if SecretHeader(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestSigningKeyWithAndWithoutPadding(t *testing.T) {
	for _, key := range []string{strings.Repeat("k", 16), strings.Repeat("k", 24), strings.Repeat("k", 32)} {
		padded := base64.StdEncoding.EncodeToString([]byte(key))
		for _, secret := range []string{padded, "whsec_" + padded, "whsec_" + padded + "\n", "whsec_" + strings.TrimRight(padded, "=")} {
			if got, err := SigningKey(secret); string(got) != key {
				t.Errorf("%q gave %q, %v", secret, got, err)
			}
		}
	}
	for _, secret := range []string{"aPasswordOfTwentySixLetter", "whsec_" + strings.Repeat("A", 25), "whsec_" + strings.Repeat("A", 20)} {
		if _, err := SigningKey(secret); err == nil {
			t.Errorf("%q was accepted", secret)
		}
	}
}
