package pull

import (
	"encoding/hex"

	"github.com/eventbus/eventbus/internal/bus/lane"
)

// AppendReceipt appends a receipt as workers see it. That needs no escaping in JSON, a URL or a shell.
func AppendReceipt(dst []byte, r lane.Receipt) []byte { return hex.AppendEncode(dst, r[:]) }

func parseReceipt(text string) (r lane.Receipt, ok bool) {
	if len(text) != hex.EncodedLen(len(r)) {
		return r, false
	}
	_, err := hex.Decode(r[:], []byte(text))
	return r, err == nil
}

// WellFormed reports whether a text could be a receipt.
func WellFormed(text string) bool {
	_, ok := parseReceipt(text)
	return ok
}
