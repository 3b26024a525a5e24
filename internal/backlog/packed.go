package backlog

import (
	"bytes"

	"github.com/eventbus/eventbus/internal/codec"
)

// A PackedProgress is the Progress of a lane without entries, in a small part of the memory. Its zero value stands for the
// zero Progress.
type PackedProgress struct {
	// delivered is all there is to know of a lane that has never had trouble. Any other has its records of the journal.
	delivered uint64
	records   *[]byte
}

func untroubled(delivered uint64) Progress { return Progress{Matched: delivered, Delivered: delivered} }

// Pack returns the packed form of a lane's progress.
func (p *Progress) Pack(lane uint64) PackedProgress {
	if *p == untroubled(p.Delivered) {
		return PackedProgress{delivered: p.Delivered}
	}
	return PackedProgress{records: new(bytes.Clone(AppendLane(make([]byte, 0, 256), lane, p, nil)))}
}

// Unpack undoes Pack.
func (p PackedProgress) Unpack() Progress {
	if p.records == nil {
		return untroubled(p.delivered)
	}
	var lane Lane
	for r := codec.NewReader(*p.records); r.Len() > 0; {
		if kind, _ := r.Uint(), r.Fixed(); kind == recordLane {
			lane = readLane(&r)
		} else {
			lane.readAddition(kind, &r)
		}
	}
	return lane.Progress
}

// AppendTo adds the lane to a commit, unless it has no progress.
func (p PackedProgress) AppendTo(commit []byte, lane uint64) []byte {
	switch {
	case p.records != nil:
		return append(commit, *p.records...)
	case p.delivered > 0:
		return AppendLane(commit, lane, new(untroubled(p.delivered)), nil)
	}
	return commit
}
