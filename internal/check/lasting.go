package check

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
)

// No repair can fill a gap in a log, a backlog or the dead letters: it lasts until the running bus has passed it. So a repair writes
// down the digests of those that it has reported, and later checks do not fail for them.
const acceptedKey = "accepted"

// maxDigests keeps that record within one message. Beyond it, findings share their digests.
const maxDigests = 10_000

func digestOf(findings []damage.Finding) []byte {
	var text []byte
	for _, f := range findings {
		text = fmt.Appendf(text, "%q %q %q\n", f.Bus, f.Subscription, f.Detail)
	}
	return fmt.Appendf(nil, "%.8x\n", sha256.Sum256(text))
}

// noteLasting notes the findings that no repair has reported, and returns the number of the rest.
func noteLasting(ctx context.Context, st *store.Store, findings []damage.Finding) (accepted int, err error) {
	record, err := st.Tokens.Get(ctx, acceptedKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, err
	}
	var digests bytes.Buffer
	for group := range slices.Chunk(findings, len(findings)/maxDigests+1) {
		digest := digestOf(group)
		digests.Write(digest)
		if bytes.Contains(record.Value, digest) {
			accepted += len(group)
			continue
		}
		for _, f := range group {
			st.Damage.Note(f)
		}
	}
	if st.ReadOnly() || accepted == len(findings) {
		return accepted, nil
	}
	_, err = st.Tokens.Put(ctx, acceptedKey, digests.Bytes(), record.Revision)
	return accepted, err
}
