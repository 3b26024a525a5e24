package store

// SystemLogBudget returns the bytes that the log of system events may take besides LogBudget. They come out of the
// journals' share, so that the buses keep all the room that they had before there were such events.
func (s *Store) SystemLogBudget() int64 { return s.layout.systemLog() }

func (l layout) systemLog() int64 { return min(max(l.Budget/100, 1<<20), 256<<20) }

// SystemBusID is fixed, so that the log of system events is known for that even if its bus's record is lost. NewID gives no such ID.
const SystemBusID ID = 1
