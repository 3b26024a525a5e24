package pull

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// maxPart keeps one answer from holding up what else goes over the connection to NATS.
	maxPart = 512 << 10

	messageUnanswered = "a worker on another replica could not be given its answer"
)

// startServing waits in a shard for the worker of another replica.
func (p *Service) startServing(s *shard.Shard, request receiveRequest) error {
	if err := p.room.enter(request.Subscription); err != nil {
		return err
	}
	started := p.serving.Go(func() {
		defer p.room.leave(request.Subscription)
		p.serve(s, request)
	})
	if !started {
		p.room.leave(request.Subscription)
		return shard.ErrMoving
	}
	return nil
}

func (p *Service) serve(s *shard.Shard, request receiveRequest) {
	// Nothing is fetched for a worker that has stopped listening, or those that still listen would wait behind it.
	ctx, cancel := context.WithTimeout(p.ctx, request.Want.Wait+answerMargin-time.Second)
	defer cancel()
	request.Want.Forwarded = true
	handout, err := s.Receive(ctx, request.Subscription, request.Want)
	defer handout.Release()
	answer := answerPart{Call: request.Call, Answer: store.NewID()}
	if len(handout.Messages) > 0 && !p.sendData(request.Replica, answer, encodeHandout(handout)) {
		p.giveBack(s.ID(), request.Subscription, handout.Messages)
		return
	}
	answer.Last, answer.Moving, answer.Refusal = true, errors.Is(err, shard.ErrMoving), refusal.ToRemote(err)
	response, err := p.config.Peers.Call(p.ctx, request.Replica, Request{Part: &answer})
	switch {
	case len(handout.Messages) == 0:
		// A worker that still waits asks again by itself.
	case err != nil:
		// The worker may have the events, so they stay leased.
		p.config.Logger.Failure(p.ctx, messageUnanswered, err, "replica", request.Replica)
	case !response.Taken:
		p.giveBack(s.ID(), request.Subscription, handout.Messages)
	}
}

// sendData reports whether the replica has taken all of it.
func (p *Service) sendData(replica store.ID, part answerPart, data []byte) bool {
	part.Size = len(data)
	// In JSON the bytes are a third longer.
	for piece := range slices.Chunk(data, min(p.config.MaxPeerMessage()*2/3, maxPart)) {
		part.Data = piece
		response, err := p.config.Peers.Call(p.ctx, replica, Request{Part: &part})
		p.config.Logger.Failure(p.ctx, messageUnanswered, err, "replica", replica)
		if !response.Taken {
			return false
		}
	}
	return true
}
