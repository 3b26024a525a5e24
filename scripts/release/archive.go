package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"time"
)

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// An archive unpacks into one directory, which has its name.
type archive struct {
	name     string
	modified time.Time
	files    []file
}

// pack returns the archive's file name and content, in the format that the system opens unaided.
func (a archive) pack(system string) (name string, content []byte, err error) {
	var packed bytes.Buffer
	if system == "windows" {
		name, err = a.name+".zip", a.writeZip(&packed)
	} else {
		name, err = a.name+".tar.gz", a.writeTar(&packed)
	}
	return name, packed.Bytes(), err
}

func (a archive) writeZip(out io.Writer) error {
	w := zip.NewWriter(out)
	for _, f := range a.files {
		header := &zip.FileHeader{Name: a.name + "/" + f.name, Method: zip.Deflate, Modified: a.modified}
		header.SetMode(f.mode)
		member, err := w.CreateHeader(header)
		if err == nil {
			_, err = member.Write(f.content)
		}
		if err != nil {
			return err
		}
	}
	return w.Close()
}

func (a archive) writeTar(out io.Writer) error {
	compressed := gzip.NewWriter(out)
	w := tar.NewWriter(compressed)
	for _, f := range a.files {
		err := w.WriteHeader(&tar.Header{Name: a.name + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: a.modified})
		if err == nil {
			_, err = w.Write(f.content)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(w.Close(), compressed.Close())
}
