package codec

import (
	"bytes"
	"encoding/json"
)

// JSON encodes a record of one of our own types, which cannot fail. It leaves < and > alone, because templates are
// kept as they were written.
func JSON[T any](record T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(record); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
