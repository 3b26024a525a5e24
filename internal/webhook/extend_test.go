package webhook

import (
	"strings"
	"testing"
)

func TestExtend(t *testing.T) {
	for _, c := range []struct{ sink, path, query, want string }{
		{"http://a.test", "/users/7", "", "/users/7"},
		{"http://a.test/v1/", "/users/", "", "/v1/users/"},
		{"http://a.test/v1/", "", "a=1", "/v1/?a=1"},
		{"http://a.test/v1?key=k", "/a%2Fb", "a=1", "/v1/a%2Fb?key=k&a=1"},
		{"http://a.test/v1?key=k", "/café/{x}", "", "/v1/caf%C3%A9/%7Bx%7D?key=k"},
		{"http://a.test", "/.../.a/a..", "", "/.../.a/a.."},

		{"http://a.test", "@b.test/", "", "starts with a slash"},
		{"http://a.test", "//b.test/", "", "empty segment"},
		{"http://a.test", "/a?b", "", "cannot hold ? or #"},
		{"http://a.test", "/a b", "", "a space"},
		{"http://a.test", "/100%", "", "%25"},
		{"http://a.test", "/a/..", "", ". or .."},
		{"http://a.test", "/%2e/a", "", ". or .."},
		{"http://a.test", "/a%2F..%2Fb", "", ". or .."},
		{"http://a.test", "/a%5C..", "", ". or .."},
		{"http://a.test", "/..%3Bx/a", "", ". or .."},
		{"http://a.test", "", "a=1\r\nb", "a query cannot hold"},
		{"http://a.test", "", strings.Repeat("a", MaxURL), "8000 bytes"},
	} {
		sink, err := ParseURL(c.sink)
		if err != nil {
			t.Fatal(err)
		}
		got, err := sink.Extend(c.path, c.query)
		if err == nil && (got.Target != c.want || got.Origin != sink.Origin) || err != nil && (c.want[0] == '/' || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s with %q and %.20q gave %q, %v; want %s", c.sink, c.path, c.query, got.Target, err, c.want)
		}
	}
}
