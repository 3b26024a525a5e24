package store

import (
	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/codec"
)

// subjectTickets, with a bus's ID, carries plain messages. One that is lost costs a wait or a refused write.
const subjectTickets = "eventbus.tickets."

// A Ticket is a writer's place among those that want to write to a log.
type Ticket struct {
	Number  uint64
	Replica ID
}

// TicketNews says that a ticket is out, or has been returned.
type TicketNews struct {
	Ticket
	Returned bool
	// Head is a sequence number that the log has reached, or 0.
	Head uint64
}

// AnnounceTicket passes news to the other replicas.
func (l Log) AnnounceTicket(news TicketNews) {
	if l.store.Shared() {
		data := codec.Uints(nil, news.Number, uint64(news.Replica), codec.Flag(news.Returned), news.Head)
		_ = l.store.conn.Publish(l.tickets, data) // The write that follows reports a lost connection.
	}
}

// ListenForTickets passes on every replica's news, this one's too, until stop is called. hear must not block.
func (l Log) ListenForTickets(hear func(TicketNews)) (stop func(), err error) {
	return l.store.subscribe(l.tickets, func(m *nats.Msg) {
		r := codec.NewReader(m.Data)
		news := TicketNews{Ticket: Ticket{Number: r.Uint(), Replica: ID(r.Uint())}, Returned: r.Uint() != 0, Head: r.Uint()}
		if r.Err() == nil {
			hear(news)
		}
	})
}
