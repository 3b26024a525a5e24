package pull

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
)

var sample = Handout{Lease: time.Minute, Messages: []Message{{Receipt: lane.Receipt{1, 2}, Position: 4096, Attempt: 3, Event: []byte(`{"a":  1}`)}}}

// A scriptedOwner takes each forwarded wait, and answers as its test says. It stands for an owner that dies or repeats
// itself, which a real one cannot be made to do at a given moment.
type scriptedOwner struct {
	waits  []time.Duration
	answer func(receiveRequest)
}

func (*scriptedOwner) Self() store.ID { return 1 }

func (o *scriptedOwner) CallOwner(_ context.Context, _ store.ShardID, r Request) (Response, error) {
	o.waits = append(o.waits, r.Receive.Want.Wait)
	o.answer(*r.Receive)
	return Response{}, nil
}

func (*scriptedOwner) Call(context.Context, store.ID, Request) (Response, error) {
	return Response{}, errors.New("only an owner calls back")
}

func newForwarder(memory *fair.Pool) (*Service, *scriptedOwner) {
	owner := &scriptedOwner{answer: func(receiveRequest) {}}
	return New(context.Background(), Config{
		Local: func(store.ShardID) *shard.Shard { return nil }, Peers: owner, MaxWaiting: 10, Logger: limitlog.New(slog.New(slog.DiscardHandler)),
		HoldAnswer: func(o fair.Owner, bytes int) (fair.Grant, bool) {
			return memory.TryTake(fair.Request{Owner: o, Amount: int64(bytes)})
		},
	}), owner
}

func TestAWaitGoesOnWhenItsOwnerIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, owner := newForwarder(fair.NewPool(1 << 20))
		_, err := p.Receive(t.Context(), &catalog.Subscription{}, Want{Max: 1, Wait: 23 * time.Second})
		if want := []time.Duration{round, round, 3 * time.Second}; !errors.Is(err, refusal.ErrUnavailable) || !reflect.DeepEqual(owner.waits, want) {
			t.Errorf("got %v after the rounds %v", err, owner.waits)
		}
	})
}

func TestOnlyOneWholeAnswerIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory, data := fair.NewPool(1<<20), encodeHandout(sample)
		p, owner := newForwarder(memory)
		var taken []bool
		owner.answer = func(r receiveRequest) {
			parts := []answerPart{{Answer: 7, Size: len(data), Data: data[:5]}}
			// In the first round the owner dies after one part.
			if len(owner.waits) > 1 {
				parts = append(parts, answerPart{Answer: 8, Size: len(data), Data: data}, answerPart{Answer: 7, Size: len(data), Data: data[5:]},
					answerPart{Answer: 7, Last: true}, answerPart{Answer: 8, Last: true})
			}
			for _, part := range parts {
				part.Call = r.Call
				taken = append(taken, p.HandlePart(Request{Part: &part}).Taken)
			}
		}
		got, err := p.Receive(t.Context(), &catalog.Subscription{}, Want{Max: 1, Wait: time.Minute})
		got.Release()
		used, _ := memory.Usage()
		if err != nil || !reflect.DeepEqual(got.Messages, sample.Messages) || used != 0 || !reflect.DeepEqual(taken, []bool{true, true, false, true, true, false}) {
			t.Errorf("got %+v, %v; the parts were taken as %v, and %d bytes are held", got, err, taken, used)
		}
	})
}

func TestAnAnswerWithoutMemoryIsTurnedDown(t *testing.T) {
	memory := fair.NewPool(10)
	memory.TryTake(fair.Request{Amount: 10})
	p, owner := newForwarder(memory)
	taken := true
	owner.answer = func(r receiveRequest) {
		taken = p.HandlePart(Request{Part: &answerPart{Call: r.Call, Answer: 7, Size: 100, Data: []byte("x")}}).Taken
	}
	if _, err := p.Receive(t.Context(), &catalog.Subscription{}, Want{Max: 1}); taken || !errors.Is(err, refusal.ErrOverloaded) {
		t.Errorf("got %v, and the part was taken: %t", err, taken)
	}
}

func FuzzHandout(f *testing.F) {
	f.Add(encodeHandout(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := decodeHandout(data)
		if err != nil {
			return
		}
		if again, err := decodeHandout(encodeHandout(h)); err != nil || !reflect.DeepEqual(again, h) {
			t.Errorf("%+v came back as %+v, %v", h, again, err)
		}
	})
}

func FuzzReceipt(f *testing.F) {
	f.Add(string(AppendReceipt(nil, lane.Receipt{0xab, 15: 1})))
	f.Add("00")
	f.Fuzz(func(t *testing.T, text string) {
		receipt, ok := parseReceipt(text)
		if again, _ := parseReceipt(string(AppendReceipt(nil, receipt))); ok && (again != receipt || len(text) != 32) {
			t.Errorf("%q is read as %x", text, receipt)
		}
	})
}
