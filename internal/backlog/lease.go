package backlog

import "github.com/eventbus/eventbus/internal/codec"

// A Receipt names one lease of one event. It is random, so that only the lease's holder knows it.
type Receipt [16]byte

// A Lease says that a worker holds one of a lane's open entries.
type Lease struct {
	// Open is the entry's index among those.
	Open         int
	Receipt      Receipt
	Since, Until int64
}

// AppendLeases adds the leases of the lane that AppendLane has just added, in the order of their entries.
func AppendLeases(commit []byte, lane uint64, leases []Lease) []byte {
	if len(leases) == 0 {
		return commit
	}
	commit = codec.Uints(codec.Fixed(append(commit, recordLaneLeases), lane), uint64(len(leases)))
	for _, l := range leases {
		commit = codec.Text(codec.Uints(commit, uint64(l.Open), uint64(l.Since), uint64(l.Until)), l.Receipt[:])
	}
	return commit
}

func (lane *Lane) readLeases(r *codec.Reader) {
	lane.Leases = nil
	previous := -1
	for range r.AtMost(len(lane.Open)) {
		l := Lease{Open: r.AtMost(len(lane.Open) - 1), Since: int64(r.Uint()), Until: int64(r.Uint())}
		if receipt := r.Bytes(); copy(l.Receipt[:], receipt) != len(l.Receipt) || l.Open <= previous {
			r.Fail()
			return
		}
		lane.Leases, previous = append(lane.Leases, l), l.Open
	}
}
