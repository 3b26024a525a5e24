package lane

// A Key stands for an event's value at the subscription's OrderBy. Two values may have the same key. They then share
// an order, which breaks no promise.
type Key uint64

// An order chains the jobs of a window that share a key. Only the head of a chain may be sent. Keys are not stored:
// they are read from the events, so that a change of OrderBy applies to the backlog too.
type order struct {
	tails map[Key]*job
	// unlinked counts the jobs whose key is not known yet. They are the last of the window, and none may be sent.
	unlinked int
	// reading is the request for their keys, if one is under way.
	reading *KeyRead
}

// A link is a job's place in its chain.
type link struct {
	key        Key
	prev, next *job
	linked     bool
}

func (o *order) link(j *job, key Key) {
	if o.tails == nil {
		o.tails = map[Key]*job{}
	}
	j.link = link{key: key, prev: o.tails[key], linked: true}
	if j.prev != nil {
		j.prev.next = j
	}
	o.tails[key] = j
	o.unlinked--
}

func (o *order) unlink(j *job) {
	if !j.linked {
		o.unlinked--
		return
	}
	if j.prev != nil {
		j.prev.next = j.next
	}
	switch {
	case j.next != nil:
		j.next.prev = j.prev
	case j.prev != nil:
		o.tails[j.key] = j.prev
	default:
		delete(o.tails, j.key)
	}
}
