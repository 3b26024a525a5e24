package lane

// A phase is a part of a set's life. A handover waits for the attempts in flight, so that none has to be repeated,
// and one that hangs must not stop the other lanes meanwhile. So sending ends in steps, and each step lasts until
// the attempts from before it have ended.
type phase uint8

const (
	opening phase = iota
	running
	draining  // All lanes send but those whose sinks hang.
	finishing // Only lanes with quick sinks send.
	closing   // No lane sends.
	closed
)

// handover tracks a set's phase, and the attempts that keep it from the next.
type handover struct {
	phase    phase
	began    int64
	inFlight int
	// earlier counts the attempts in flight that began before the present phase.
	earlier int
}

func (h *handover) attemptBegan() { h.inFlight++ }

func (h *handover) attemptEnded(began phase) {
	h.inFlight--
	if began < h.phase {
		h.earlier--
	}
}

// allows reports whether a lane may begin an attempt in the present phase.
func (h *handover) allows(l *Lane, now int64) bool {
	speed := l.health.speed
	if l.policy.Pull {
		// Its attempts only fetch events.
		speed = Quick
	}
	switch {
	case h.phase == running:
		return true
	case h.earlier == 0 || h.phase > finishing:
		return false
	case h.phase == draining && speed == Slow:
		// An answer that takes no longer than the wait so far cannot prolong that by much.
		return l.health.took < now-h.began
	case h.phase == draining && speed == Unknown:
		return l.inFlight == 0
	}
	return speed == Quick
}

func (h *handover) enter(next phase) { h.phase, h.earlier = next, h.inFlight }

// Start lets the lanes send and scan. The caller then pumps them all.
func (s *Set) Start() {
	s.handover.enter(running)
	for _, l := range s.awake {
		l.requestScan()
	}
}

// BeginHandover starts to wind the lanes down.
func (s *Set) BeginHandover(now int64) {
	s.handover.began = now
	s.handover.enter(draining)
}

// HoldHandover makes a handover wait as it does for an attempt that begins now, until the caller calls release, once.
func (s *Set) HoldHandover() (release func()) {
	began := s.handover.phase
	s.handover.attemptBegan()
	return func() { s.handover.attemptEnded(began) }
}

// HandoverCanAdvance reports whether a handover no longer waits for the attempts that held it up.
func (s *Set) HandoverCanAdvance() bool { return s.handover.phase > running && s.handover.earlier == 0 }

// AdvanceHandover takes every step that is due, and reports whether all attempts have ended for good. If not, the
// caller pumps all lanes, and calls again when HandoverCanAdvance or after QuickAnswer.
func (s *Set) AdvanceHandover() (drained bool) {
	h := &s.handover
	for h.earlier == 0 && h.phase < closing {
		h.enter(h.phase + 1)
	}
	return h.phase == closing && h.inFlight == 0
}

// Close makes the lanes ask nothing more of their hosts.
func (s *Set) Close() {
	s.handover.enter(closed)
	for _, l := range s.awake {
		l.saveAskedAt()
	}
}

func (s *Set) open() bool { return s.handover.phase != opening && s.handover.phase != closed }
