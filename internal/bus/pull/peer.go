package pull

import (
	"errors"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/store"
)

// A Request goes to another replica as JSON. One of its fields is set.
type Request struct {
	// These two are for a shard's owner.
	Settle  *settleRequest  `json:"settle,omitempty"`
	Receive *receiveRequest `json:"receive,omitempty"`
	// Part is for the replica that has sent a Receive.
	Part *answerPart `json:"part,omitempty"`
}

// A Response answers a Request.
type Response struct {
	Refusal *refusal.Remote `json:"refusal,omitempty"`
	// Running answers Settle, for each receipt.
	Running []bool `json:"running,omitempty"`
	// Local answers a Receive of the owner's own, which it can serve without a detour.
	Local bool `json:"local,omitempty"`
	// Taken answers a Part. Without it, the worker has gone.
	Taken bool `json:"taken,omitempty"`
}

type settleRequest struct {
	Subscription store.ID        `json:"subscription"`
	Receipts     []lane.Receipt  `json:"receipts"`
	Settlement   lane.Settlement `json:"settlement"`
}

// HandleForShard serves a request that is for the owner of a shard. It returns shard.ErrMoving if the next owner has to.
func (p *Service) HandleForShard(s *shard.Shard, request Request) (response Response, err error) {
	switch {
	case request.Settle != nil:
		response.Running, err = s.SettleLeases(request.Settle.Subscription, request.Settle.Receipts, request.Settle.Settlement)
	case request.Receive == nil:
		err = errors.New("the request is of a later version")
	case !s.TakesWorkers():
		err = shard.ErrMoving
	case request.Receive.Replica == p.config.Peers.Self():
		response.Local = true
	default:
		err = p.startServing(s, *request.Receive)
	}
	response.Refusal = refusal.ToRemote(err)
	if response.Refusal != nil {
		return response, nil
	}
	return response, err
}
