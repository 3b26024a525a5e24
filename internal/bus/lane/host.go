// Package lane makes every decision about a subscription's events: which to send and when, in what order and at
// what pace, what an answer means, and when to give up.
//
// It is a pure state machine. It has no lock, goroutine or clock, and does no I/O. The caller passes the time into
// each method, as milliseconds since the epoch, and durations are milliseconds too. A lane acts on the world only
// through its [Host], and hears of the results through its methods. After any such input the caller calls
// [Lane.Pump]. So the same inputs always give the same outputs, which the scripts in testdata and the simulation
// rely on.
//
// A lane that has nothing to do rests on its [Seat], and is woken for its next input. A [Set] and its lanes are for one goroutine at a time.
package lane

// A Host does a lane's work in the world. None of its methods may block. But for [Offer.Take], none may call the
// lane back: results come later, as inputs of their own.
type Host interface {
	// StartAttempt takes the offer with [Offer.Take] and reports true, and later calls [Lane.Settle]. A host that has
	// no means to send reports false, and pumps the lane when it has some again.
	StartAttempt(Offer) bool

	// Demand returns how many events the worker asks for that has waited longest, or 0 if none waits. The host ends an
	// attempt for that worker with [Lane.HandOut].
	Demand() int

	// LeaseEnded reports what came of an event that a worker held.
	LeaseEnded(LeaseEnd)

	// LoadChunk reads a part of the backlog from the store, and answers with [ChunkLoad.Loaded], [ChunkLoad.Missing]
	// or [ChunkLoad.Failed].
	LoadChunk(*ChunkLoad)

	// ReadKeys reads the order keys of events, and answers with [KeyRead.Done].
	ReadKeys(*KeyRead)

	// WriteDeadLetters stores dead letters, and answers for each with [Lane.DeadLettersStored], [Lane.DeadLettersLost]
	// or [Lane.DeadLettersRefused].
	WriteDeadLetters([]DeadLetter)

	// StorePause pauses the subscription in its record, because its sink is gone. The lane has stopped already.
	StorePause()

	// Scan reads the log for the lane, by calling [Lane.NextScan] and [Lane.Scanned] until there is no next step.
	Scan()

	// SetTimer calls [Lane.TimerFired] at the given time. It replaces the lane's timer, if one is running.
	SetTimer(at int64)
}
