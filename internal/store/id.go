package store

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// An ID names one life of a bus, a subscription or a replica. Subjects are made of IDs, never of users' names, so
// what is deleted and made again inherits nothing.
type ID uint64

// NewID returns a random ID, never zero.
func NewID() ID { return ID(rand.Uint64() | 1<<63) }

func (id ID) String() string { return strconv.FormatUint(uint64(id), 16) }

func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// ParseID reads what String wrote.
func ParseID(text string) (ID, error) {
	n, err := strconv.ParseUint(text, 16, 64)
	return ID(n), err
}

// A ShardID names a shard of a bus.
type ShardID struct {
	Bus    ID  `json:"bus"`
	Number int `json:"number"`
}

// String gives two subject tokens.
func (id ShardID) String() string { return fmt.Sprintf("%s.%d", id.Bus, id.Number) }

// ParseShardID reads what String wrote.
func ParseShardID(text string) (id ShardID, err error) {
	bus, number, _ := strings.Cut(text, ".")
	id.Bus, err = ParseID(bus)
	if err != nil {
		return id, err
	}
	id.Number, err = strconv.Atoi(number)
	return id, err
}
