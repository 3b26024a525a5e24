// Package keyring holds the keys of --encryption-key-file, and seals and opens values with them. It knows nothing of the
// store, and none of its errors repeats a key.
package keyring

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A sealed value is the tag, the ID of its key, and the output of AES-256-GCM with a random nonce. Such nonces are good
// for four billion values under one key.
const (
	// tag begins with the store's format 2, as every binary record begins with its format. No JSON begins so.
	tag        = "\x02k"
	idSize     = 8
	headerSize = len(tag) + idSize
	keySize    = 32
)

var (
	// ErrMissingKey is in the error about a key that the ring does not have.
	ErrMissingKey = errors.New("the secrets are encrypted")
	// ErrAltered is the error about a value that its own key does not open.
	ErrAltered = errors.New("it was altered after it was encrypted")
)

// An ID names a key, and tells nothing about it.
type ID string

// None stands for no key: what is sealed under it stays in clear.
const None ID = "none"

// A Ring is the keys of one file, in their order. A nil Ring has no key. It is safe for concurrent use.
type Ring struct {
	ids  []ID
	keys map[ID]key
}

type key struct {
	header []byte
	cipher cipher.AEAD
}

// add derives the ID and the cipher's key apart, so that neither says anything about the other.
func (r *Ring) add(secret []byte) error {
	derived, err := hkdf.Key(sha256.New, secret, nil, "eventbus secrets at rest", idSize+keySize)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(derived[idSize:])
	if err != nil {
		return err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return err
	}
	id := ID(hex.EncodeToString(derived[:idSize]))
	r.ids = append(r.ids, id)
	r.keys[id] = key{header: append([]byte(tag), derived[:idSize]...), cipher: gcm}
	return nil
}

// First returns the key under which the file asks for everything to be stored.
func (r *Ring) First() ID {
	if r == nil {
		return None
	}
	return r.ids[0]
}

// Check returns an error that names the remedy, unless the ring can open what is sealed under a key.
func (r *Ring) Check(id ID) error {
	switch {
	case id == None || r != nil && slices.Contains(r.ids, id):
		return nil
	case r == nil:
		return fmt.Errorf("%w under the key with the id %s: give the file that has it with --encryption-key-file", ErrMissingKey, id)
	}
	var have []string
	for _, id := range r.ids {
		have = append(have, string(id))
	}
	return fmt.Errorf("%w under the key with the id %s, and --encryption-key-file has only %s: add that key to the file, on a line of its own",
		ErrMissingKey, id, strings.Join(have, ", "))
}

// Seal encrypts a value so that it opens only under the same name.
func (r *Ring) Seal(id ID, name string, value []byte) ([]byte, error) {
	if err := r.Check(id); err != nil {
		return nil, err
	}
	if id == None {
		return value, nil
	}
	k := r.keys[id]
	sealed := append(make([]byte, 0, headerSize+len(value)+k.cipher.Overhead()), k.header...)
	return k.cipher.Seal(sealed, nil, value, []byte(name)), nil
}

// Open undoes Seal. A value that is not sealed is returned itself.
func (r *Ring) Open(name string, stored []byte) ([]byte, error) {
	id := KeyOf(stored)
	if err := r.Check(id); err != nil {
		return nil, err
	}
	if id == None {
		return stored, nil
	}
	// The value is never nil, which to the store would mean a deletion.
	value, err := r.keys[id].cipher.Open([]byte{}, nil, stored[headerSize:], []byte(name))
	if err != nil {
		return nil, ErrAltered
	}
	return value, nil
}

// KeyOf returns the key that a value is sealed under.
func KeyOf(stored []byte) ID {
	if len(stored) < headerSize || !bytes.HasPrefix(stored, []byte(tag)) {
		return None
	}
	return ID(hex.EncodeToString(stored[len(tag):headerSize]))
}
