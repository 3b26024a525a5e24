package fair

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

func one(class Class, tenant, subscription uint64) Request {
	return Request{Class: class, Owner: Owner{tenant, subscription}, Amount: 1}
}

// takeAll takes for as long as the pool grants at once.
func takeAll(p *Pool, r Request) (grants []Grant) {
	for g, ok := p.TryTake(r); ok; g, ok = p.TryTake(r) {
		grants = append(grants, g)
	}
	return grants
}

func TestWhoeverTakesLeavesRoomForNewcomers(t *testing.T) {
	p := NewPool(900)
	if n := len(takeAll(p, one(0, 0, 1))); n != 300 {
		t.Fatalf("a subscription alone got %d of 900", n)
	}
	for s := range uint64(1000) {
		takeAll(p, one(0, 0, 2+s))
	}
	if used, _ := p.Usage(); used != 450 {
		t.Fatalf("one class got %d of 900", used)
	}
	if n := len(takeAll(p, one(1, 0, 1))); n != 150 {
		t.Fatalf("a newcomer in another class got %d of the 450 that were left", n)
	}
}

// A crowd keeps some owners asking for more, and releases the oldest grant at each step.
type crowd struct {
	pool   *Pool
	grants []Grant
	served map[Owner]int
}

func (c *crowd) want(r Request) {
	for {
		g, ticket := c.pool.TakeOrQueue(r, func(g Grant) bool {
			c.keep(g)
			c.want(r)
			return true
		})
		if ticket != nil {
			return
		}
		c.keep(g)
	}
}

func (c *crowd) keep(g Grant) {
	c.grants = append(c.grants, g)
	c.served[g.account.key.owner]++
}

func (c *crowd) turnOver(steps int) {
	for range steps {
		oldest := c.grants[0]
		c.grants = c.grants[1:]
		oldest.Release()
	}
}

func (c *crowd) held(within func(Owner) bool) (n int) {
	for _, g := range c.grants {
		if within(g.account.key.owner) {
			n++
		}
	}
	return n
}

func TestWhatIsFreedEvensOutTheSharesByTenantFirst(t *testing.T) {
	c := &crowd{pool: NewPool(1000), served: map[Owner]int{}}
	for s := range uint64(20) {
		c.want(one(0, 7, 100+s))
	}
	c.want(one(0, 0, 1))
	c.want(one(0, 0, 2))
	c.turnOver(5000)
	tenant, lone := c.held(func(o Owner) bool { return o.Tenant == 7 }), c.held(func(o Owner) bool { return o.Subscription == 2 })
	if lone < 100 || max(tenant-lone, lone-tenant) > lone/20 {
		t.Fatalf("a tenant with 20 subscriptions holds %d, and a subscription that came last %d", tenant, lone)
	}
	for s := range uint64(20) {
		if n := c.held(func(o Owner) bool { return o.Subscription == 100+s }); n < tenant/20 || n > tenant/20+1 {
			t.Fatalf("one of the tenant's subscriptions holds %d of its %d", n, tenant)
		}
	}
}

func TestEqualsTakeTurnsByTenantFirst(t *testing.T) {
	c := &crowd{pool: NewPool(1), served: map[Owner]int{}}
	for s := range uint64(10) {
		c.want(one(0, 7, 100+s))
	}
	c.want(one(0, 0, 1))
	c.turnOver(200)
	if lone, member := c.served[Owner{0, 1}], c.served[Owner{7, 105}]; lone != 100 || member != 10 {
		t.Fatalf("of 200 turns a lone subscription got %d, and one of a tenant's ten %d", lone, member)
	}
}

func TestALargeRequestIsNotPassedForEver(t *testing.T) {
	c := &crowd{pool: NewPool(100), served: map[Owner]int{}}
	for s := range uint64(80) {
		c.want(one(0, 0, 1+s))
	}
	c.want(Request{Owner: Owner{Subscription: 99}, Amount: 60})
	c.turnOver(200)
	if c.served[Owner{Subscription: 99}] == 0 {
		t.Fatal("the large request still waits")
	}
}

func TestAGrantThatIsTurnedDownGoesToTheNext(t *testing.T) {
	p := NewPool(1)
	held, _ := p.TryTake(one(0, 0, 1))
	var asked []uint64
	var tickets []*Ticket
	for s := range uint64(4) {
		_, ticket := p.TakeOrQueue(one(0, 0, 2+s), func(Grant) bool {
			asked = append(asked, s)
			return s == 2
		})
		tickets = append(tickets, ticket)
	}
	cancelled := tickets[1].Cancel()
	held.Release()
	if used, waiting := p.Usage(); !cancelled || tickets[2].Cancel() || !slices.Equal(asked, []uint64{0, 2}) || used != 1 || waiting != 1 {
		t.Fatalf("the waiters %v were asked, %d is used, and %d wait", asked, used, waiting)
	}
}

func TestAPoolKeepsNothingOfThoseWhoHaveLeft(t *testing.T) {
	p := NewPool(50)
	var takers sync.WaitGroup
	for seed := range uint64(40) {
		takers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 300 {
				ctx, cancel := context.WithCancel(t.Context())
				if random.IntN(3) == 0 {
					go cancel()
				}
				g, err := p.Take(ctx, Request{Class(random.IntN(3)), Owner{random.Uint64N(3), random.Uint64N(5)}, 1 + random.Int64N(60)})
				if used, _ := p.Usage(); used > p.Capacity() || err != nil && !errors.Is(err, context.Canceled) {
					t.Errorf("%d is used, and the error is %v", used, err)
				}
				g.Release()
				cancel()
			}
		})
	}
	takers.Wait()
	if used, waiting := p.Usage(); used != 0 || waiting != 0 || len(p.accounts) != 0 {
		t.Fatalf("%d is used, %d wait, and there are %d accounts", used, waiting, len(p.accounts))
	}
}

func TestTheLargestGiveWay(t *testing.T) {
	holdings := []Holding{{Owner{0, 1}, 500}, {Owner{7, 2}, 400}, {Owner{7, 3}, 300}, {Owner{7, 4}, 10}, {Owner{0, 5}, 20}}
	if i := Largest(holdings); i != 1 {
		t.Errorf("the largest is %d, want the tenant's largest", i)
	}
	for amount, want := range map[int64][]int64{
		0: {0, 0, 0, 0, 0}, 50: {0, 50, 0, 0, 0}, 410: {100, 205, 105, 0, 0}, 9999: {500, 400, 300, 10, 20},
	} {
		if got := GiveWay(holdings, amount); !slices.Equal(got, want) {
			t.Errorf("to free %d: got %v, want %v", amount, got, want)
		}
	}
}

func TestALargeUserOfAStoreLeavesRoom(t *testing.T) {
	var held int64
	for MayStore(held, 1, 1700-held) {
		held++
	}
	if held != 1600 || !MayStore(0, 100, 1700-held) {
		t.Fatalf("one user took %d of 1700", held)
	}
}
