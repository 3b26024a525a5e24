package app

import (
	"crypto/tls"
	"log/slog"
	"os"
	"sync"
	"time"
)

// A certificate follows its files, so that renewing it needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu       sync.Mutex // guards what follows
	pair     *tls.Certificate
	modified [2]time.Time
}

// serverTLS returns nil if the server is to speak plain HTTP.
func (c Config) serverTLS() (*tls.Config, error) {
	if c.TLSCertFile == "" && c.TLSKeyFile == "" {
		return nil, nil
	}
	cert := &certificate{certFile: c.TLSCertFile, keyFile: c.TLSKeyFile, log: c.Logger}
	if err := cert.refresh(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: cert.get, MinVersion: tls.VersionTLS12}, nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(); err != nil {
		c.log.Warn("keeping the previous TLS certificate", "error", err)
	}
	return c.pair, nil
}

// refresh tries the files once for each change to them.
func (c *certificate) refresh() error {
	var modified [2]time.Time
	for i, path := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(path); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if c.pair != nil && modified == c.modified {
		return nil
	}
	c.modified = modified
	pair, err := loadKeyPair("tls", c.certFile, c.keyFile)
	if err == nil {
		c.pair = &pair
	}
	return err
}
