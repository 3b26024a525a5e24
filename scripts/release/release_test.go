package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestArchivesHoldAnExecutableAndItsCompanions(t *testing.T) {
	files := must(readCompanions(fstest.MapFS{
		"README.md": {Data: []byte("read me")}, "docs/cli.md": {}, "docs/.swap": {}, "docs/docs_test.go": {}, "go.mod": {},
		"examples/examples.go": {}, "examples/recipes/a.yaml": {},
	}))
	a := archive{"eventbus_1", time.Unix(1e9, 0), append([]file{{"eventbus", 0o755, []byte("binary")}}, files...)}

	name, content, err := a.pack("linux")
	if err != nil || name != "eventbus_1.tar.gz" {
		t.Fatal(name, err)
	}
	var got []string
	r := tar.NewReader(must(gzip.NewReader(bytes.NewReader(content))))
	for header, err := r.Next(); err == nil; header, err = r.Next() {
		got = append(got, header.Name+" "+header.FileInfo().Mode().String()+" "+string(must(io.ReadAll(r))))
	}
	want := []string{
		"eventbus_1/eventbus -rwxr-xr-x binary", "eventbus_1/README.md -rw-r--r-- read me", "eventbus_1/docs/cli.md -rw-r--r-- ",
		"eventbus_1/examples/recipes/a.yaml -rw-r--r-- ",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	name, content, err = a.pack("windows")
	if err != nil || name != "eventbus_1.zip" {
		t.Fatal(name, err)
	}
	zipped := must(zip.NewReader(bytes.NewReader(content), int64(len(content))))
	if readme := must(fs.ReadFile(zipped, "eventbus_1/README.md")); string(readme) != "read me" || len(zipped.File) != len(want) {
		t.Errorf("the zip has %d files, and its README is %q", len(zipped.File), readme)
	}
}

func TestMistakesAreRefusedBeforeAnythingIsBuilt(t *testing.T) {
	t.Chdir("../..")
	for want, err := range map[string]error{
		"is not one of":    release("v1.0.0", []string{"linux/amd64", "plan9/386"}, t.TempDir()),
		"is not a version": release("v1 -X other", []string{"linux/amd64"}, t.TempDir()),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
