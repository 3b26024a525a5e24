package dedup

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/store"
)

// connected returns replicas that hear all news at once, their own too.
func connected(n int) []*Turns {
	replicas := make([]*Turns, n)
	for i := range replicas {
		replicas[i] = NewTurns(func(news store.TicketNews) {
			for _, r := range replicas {
				r.Hear(news)
			}
		})
	}
	return replicas
}

func TestBusyWritersTakeTurnsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds, write = 20, 10 * time.Millisecond
		replicas, began := connected(3), time.Now()
		// One replica has two writers.
		writers := append(replicas, replicas[0])
		var running sync.WaitGroup
		for i, turns := range writers {
			running.Go(func() {
				for round := range rounds {
					ticket := turns.Draw()
					turns.Await(t.Context(), ticket)
					if got, want := time.Since(began), time.Duration(round*len(writers)+i)*write; got != want {
						t.Errorf("turn %d of writer %d came after %s, want %s", round, i, got, want)
					}
					time.Sleep(write)
					turns.Return(ticket, 0)
				}
			})
			synctest.Wait()
		}
		running.Wait()
	})
}

func TestOfTwoEqualTicketsOneGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replicas := connected(2)
		tickets := []store.Ticket{replicas[0].Draw(), replicas[1].Draw()}
		replicas[0].tell(store.TicketNews{Ticket: tickets[0]})
		replicas[1].tell(store.TicketNews{Ticket: tickets[1]})
		first, _ := replicas[0].waitFor(tickets[0])
		second, _ := replicas[1].waitFor(tickets[1])
		if tickets[0].Number != tickets[1].Number || (first == 0) == (second == 0) {
			t.Errorf("%v wait for %s and %s", tickets, first, second)
		}
	})
}

func TestATicketThatIsNeverReturnedHoldsOthersUpOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replicas, began := connected(2), time.Now()
		dead, alive := replicas[0], replicas[1]
		dead.Await(t.Context(), dead.Draw())
		for range 2 {
			ticket := alive.Draw()
			alive.Await(t.Context(), ticket)
			alive.Return(ticket, 0)
			if waited := time.Since(began); waited != ticketLife {
				t.Errorf("waited %s", waited)
			}
		}
	})
}
