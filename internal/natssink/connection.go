package natssink

import (
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/natsconn"
)

const (
	// maxReply is several times the size of an acknowledgement. A larger reply is not one, and is skipped.
	maxReply = 4 << 10

	// These bound the replies that wait to be looked at. They hold the acknowledgements of the highest concurrency.
	maxQueuedReplies    = 4096
	maxQueuedReplyBytes = 256 << 10
)

// A session is all that a connection is set up with. Only publishers with equal sessions may use the same one.
type session struct {
	natsconn.Endpoint
	jetStream bool
}

// A connection carries publications, and matches the replies to them.
type connection struct {
	*natsconn.Conn
	session session
	inbox   string // It is set before the connection is ready.

	mu        sync.Mutex
	inFlight  map[string]*publication // The key is the subject for replies.
	published uint64
}

func newConnection(s session) *connection {
	c := &connection{session: s, inFlight: map[string]*publication{}}
	c.Conn = natsconn.New(s.Endpoint, natsconn.Options{Name: "eventbus sink", MaxMessage: maxReply, Prepare: c.subscribe, Denied: c.deny})
	return c
}

func (c *connection) subscribe(client *nats.Conn) error {
	c.inbox = client.NewInbox()
	if !c.session.jetStream {
		return nil
	}
	replies, err := client.Subscribe(c.inbox+".*", c.replied)
	if err != nil {
		return err
	}
	return replies.SetPendingLimits(maxQueuedReplies, maxQueuedReplyBytes)
}
