package shard

import (
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
)

// A socketWait is a lane's place in the queue for a socket.
type socketWait struct {
	class  fair.Class
	ticket *fair.Ticket
	// granted is the socket, while the lane is being pumped to take it.
	granted fair.Grant
}

func (h *laneHost) acquireSocketLocked(offer lane.Offer) (fair.Grant, bool) {
	sockets, request := h.shard.config.Sockets, h.plan.SocketRequest(offer.Speed(), offer.InFlight())
	switch wait := h.socketWait; {
	case wait == nil:
	case wait.granted.Amount() > 0:
		h.socketWait = nil
		return wait.granted, true
	case wait.class == request.Class:
		return fair.Grant{}, false
	default:
		// If this is too late, socketFreed turns the socket down.
		wait.ticket.Cancel()
		h.socketWait = nil
	}
	socket, ok := sockets.TryTake(request)
	if ok {
		return socket, true
	}
	wait := &socketWait{class: request.Class}
	socket, wait.ticket = sockets.TakeOrQueue(request, func(freed fair.Grant) bool { return h.socketFreed(wait, freed) })
	if wait.ticket != nil {
		h.socketWait = wait
	}
	return socket, wait.ticket == nil
}

// socketFreed reports whether the lane still wanted the socket that it had queued for.
func (h *laneHost) socketFreed(wait *socketWait, socket fair.Grant) (taken bool) {
	s := h.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.socketWait != wait {
		return false
	}
	wait.granted = socket
	s.pumpLocked(h.lane(), now())
	taken = h.socketWait != wait
	if !taken {
		h.socketWait = nil
	}
	return taken
}
