package check

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
)

// No repair can fill a gap in a log or a backlog: it lasts until the running bus has passed it. So a repair writes
// down the digests of those that it has reported, and later checks do not fail for them.
const acceptedKey = "accepted"

// noteLasting notes the findings that no repair has reported, and returns the number of the rest.
func noteLasting(ctx context.Context, st *store.Store, findings []damage.Finding) (accepted int, err error) {
	record, err := st.Tokens.Get(ctx, acceptedKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, err
	}
	var digests strings.Builder
	for _, f := range findings {
		digest := fmt.Sprintf("%.8x\n", sha256.Sum256([]byte(f.Bus+"\n"+f.Detail)))
		digests.WriteString(digest)
		if strings.Contains(string(record.Value), digest) {
			accepted++
		} else {
			st.Damage.Note(f)
		}
	}
	if st.ReadOnly() || accepted == len(findings) {
		return accepted, nil
	}
	_, err = st.Tokens.Put(ctx, acceptedKey, []byte(digests.String()), record.Revision)
	return accepted, err
}
