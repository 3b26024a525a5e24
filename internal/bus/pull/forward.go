package pull

import (
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
)

// A call between replicas is short and small, and a worker's wait and answer are neither. So the worker's replica only
// tells the owner that it waits, and the owner later calls back with the answer, in parts. This file is the worker's
// side of that, and serve.go the owner's.

const (
	// A wait is forwarded in rounds, so that neither side waits long for one that has died.
	round = 5 * time.Second
	// answerMargin is how long an answer may come after its round.
	answerMargin = 5 * time.Second
)

var errNoAnswer = refusal.New(refusal.ErrUnavailable, "the replica that runs the subscription did not answer; try again shortly")

type receiveRequest struct {
	// The answer goes to this Replica, and names the Call.
	Replica      store.ID `json:"replica"`
	Call         store.ID `json:"call"`
	Subscription store.ID `json:"subscription"`
	Want         Want     `json:"want"`
}

// An answerPart is a piece of an encoded handout. The Last one has no data, so that an owner whose call fails before
// that knows that the worker gets nothing.
type answerPart struct {
	Call store.ID `json:"call"`
	// Answer tells apart the answers to a request that reached its owner twice. Only the first is taken.
	Answer store.ID `json:"answer"`
	Size   int      `json:"size,omitempty"`
	Data   []byte   `json:"data,omitempty"`

	Last    bool            `json:"last,omitempty"`
	Refusal *refusal.Remote `json:"refusal,omitempty"`
	// Moving asks for the request to go to the shard's next owner.
	Moving bool `json:"moving,omitempty"`
}

// forwarded is a request that waits for its answer. The service's mu guards it while it is listed there.
type forwarded struct {
	owner fair.Owner
	// ended is closed once it is no longer listed, because it has an answer or an error.
	ended chan struct{}

	answer   store.ID
	data     []byte
	memory   fair.Grant
	complete bool
	err      error
}

// forward waits at the shard's owner, for one round. It returns shard.ErrMoving if the owner has to be looked for again.
func (p *Service) forward(ctx context.Context, sub *catalog.Subscription, want Want) (Handout, error) {
	call, f := store.NewID(), &forwarded{owner: sub.Owner(), ended: make(chan struct{})}
	p.mu.Lock()
	p.forwarded[call] = f
	p.mu.Unlock()

	err := p.awaitAnswer(ctx, sub, call, f, want)

	p.mu.Lock()
	delete(p.forwarded, call)
	p.mu.Unlock()
	// Once the last part is taken the events are this worker's, whatever has ended the wait.
	if f.complete && len(f.data) > 0 {
		handout, err := decodeHandout(f.data)
		if err == nil {
			handout.Free = f.memory.Release
			return handout, nil
		}
		f.err = err
	}
	f.memory.Release()
	if f.err != nil {
		return Handout{}, f.err
	}
	return Handout{}, err
}

func (p *Service) awaitAnswer(ctx context.Context, sub *catalog.Subscription, call store.ID, f *forwarded, want Want) error {
	lastRound := want.Wait <= round
	want.Wait = min(want.Wait, round)
	request := receiveRequest{Replica: p.config.Peers.Self(), Call: call, Subscription: sub.UID, Want: want}
	response, err := p.config.Peers.CallOwner(ctx, sub.Shard, Request{Receive: &request})
	switch {
	case err != nil:
		return err
	case response.Refusal != nil:
		return response.Refusal.Err()
	case response.Local:
		return shard.ErrMoving
	}
	timeout := time.NewTimer(want.Wait + answerMargin)
	defer timeout.Stop()
	select {
	case <-f.ended:
	case <-ctx.Done():
	case <-timeout.C:
		if lastRound {
			return errNoAnswer
		}
	}
	return nil
}

// HandlePart takes a part of an answer, unless its worker has gone.
func (p *Service) HandlePart(request Request) Response {
	part := request.Part
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.forwarded[part.Call]
	if f == nil || f.answer != 0 && f.answer != part.Answer {
		return Response{}
	}
	if f.answer == 0 && part.Size > 0 {
		var covered bool
		f.memory, covered = p.config.HoldAnswer(f.owner, part.Size)
		if !covered {
			p.endLocked(part.Call, dispatch.ErrNoMemory)
			return Response{}
		}
		f.data = make([]byte, 0, part.Size)
	}
	f.answer, f.data = part.Answer, append(f.data, part.Data...)
	switch {
	case part.Moving:
		p.endLocked(part.Call, shard.ErrMoving)
	case part.Last:
		f.complete = true
		p.endLocked(part.Call, part.Refusal.Err())
	}
	return Response{Taken: true}
}

func (p *Service) endLocked(call store.ID, err error) {
	f := p.forwarded[call]
	delete(p.forwarded, call)
	f.err = err
	close(f.ended)
}
