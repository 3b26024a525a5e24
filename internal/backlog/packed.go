package backlog

import "github.com/eventbus/eventbus/internal/codec"

// A PackedProgress is the Progress of a lane without entries, in the form that the journal has. That usually takes a tenth
// of the memory. Its zero value stands for the zero Progress.
type PackedProgress struct{ records string }

// Pack returns the packed form of a lane's progress.
func (p *Progress) Pack(lane uint64) PackedProgress {
	if *p == (Progress{}) {
		return PackedProgress{}
	}
	return PackedProgress{string(AppendLane(make([]byte, 0, 64), lane, p, nil))}
}

// Unpack undoes Pack.
func (p PackedProgress) Unpack() Progress {
	var lane Lane
	for r := codec.NewReader([]byte(p.records)); r.Len() > 0; {
		if kind, _ := r.Uint(), r.Fixed(); kind == recordLane {
			lane = readLane(&r)
		} else {
			lane.readAddition(kind, &r)
		}
	}
	return lane.Progress
}

// AppendTo adds the lane to a commit, unless it has no progress.
func (p PackedProgress) AppendTo(commit []byte) []byte { return append(commit, p.records...) }
