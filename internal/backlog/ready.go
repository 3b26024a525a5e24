package backlog

// Ready returns the number of entries that wait only for their turn.
func (q *Queues) Ready() (n int) {
	if q.HasReady() {
		for _, c := range q.queues[0].chunks {
			n += c.count - c.taken
		}
	}
	return n
}
