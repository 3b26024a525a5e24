// Package backupfile writes and reads the file that a backup is. It knows nothing of the store.
//
// A file begins with a line that names its version. The rest is an S2 stream of records, each after its length: a
// Header, the store's contents, a Manifest, and a checksum of all those.
package backupfile

import (
	"errors"
	"hash/crc32"
	"time"
)

const (
	// The first line is the signature, the version and a line feed.
	signature = "eventbus backup "
	version   = 1

	// maxRecord holds the largest message that NATS can be set to take.
	maxRecord = 65 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// These are the reasons for which a file is refused.
var (
	ErrNotBackup = errors.New("it is not a backup of eventbus")
	ErrNewer     = errors.New("a newer eventbus made the backup")
	ErrCutOff    = errors.New("the backup is cut off")
	ErrDamaged   = errors.New("the backup is damaged")
	// ErrGivenUp is in the error that repeats why the bus could not finish the file.
	ErrGivenUp = errors.New("the bus gave the backup up")
)

// A Kind says what a record holds.
type Kind uint8

const (
	kindHeader Kind = iota + 1
	kindManifest
	kindFailure
	kindIdle

	// A Pack is a message of the log of the bus whose UID is its Key.
	Pack
	// A Chunk is a message of the backlog, and Attempts one of the attempt log. Their Key is their shard.
	Chunk
	Attempts
	// A DeadLetter is a record of the dead letters. It counts unless a DeadLetterGone with its Seq follows.
	DeadLetter
	DeadLetterGone
	// Of the Catalog and Token records with one Key, the last counts.
	Catalog
	Token
	// A Journal is a piece of the commits of the shard that is its Key. Its Seq is the number of the cut that read it,
	// and only the last cut counts. A BrokenJournal follows the pieces if the store had more, which could not be read.
	Journal
	BrokenJournal

	kinds
)

// A Record is one part of the store's contents.
type Record struct {
	Kind Kind
	Seq  uint64
	Key  string
	// ID is the one by which a log knows a repeated message.
	ID      string
	Deleted bool
	Data    []byte
}

// A Header says what is known when a backup begins.
type Header struct {
	// Reads is the newest stored format that the bus could read, and so the newest that the file can hold.
	Reads int `json:"reads"`
	// Bytes is the size of the store, which is about that of the records to come.
	Bytes int64 `json:"bytes"`
}

// A Manifest describes the state that a file stands for. The file may hold more, which was current while it was written.
type Manifest struct {
	Time time.Time `json:"time"`
	Cut  uint64    `json:"cut"`
	Logs []Log     `json:"logs"`
	// Revision is at least every revision of the catalog that anything in the file names.
	Revision uint64 `json:"revision"`
	// These counts are for people. Buses leaves the system bus out.
	Buses         int `json:"buses"`
	Subscriptions int `json:"subscriptions"`

	// These are the store's format and budgets.
	Format             int   `json:"format"`
	MaxBytes           int64 `json:"maxbytes"`
	MaxBacklogBytes    int64 `json:"maxbacklogbytes"`
	MaxDeadLetterBytes int64 `json:"maxdeadletterbytes"`
}

// A Log is the range of a bus's packs that count. When it is empty, First is Last + 1.
type Log struct {
	Bus   string `json:"bus"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}
