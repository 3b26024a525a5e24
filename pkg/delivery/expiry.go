package delivery

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

const (
	// idleTimeout is below the minute after which many load balancers forget a connection without saying so.
	idleTimeout = 50 * time.Second
	// idleMargin keeps a request from crossing the sink's close on its way. The sink's clock started before its answer
	// arrived, and runs until the next request does.
	idleMargin = time.Second
	// minIdleLimit keeps a connection in steady use to a sink whose timeout is under a second, which it states as 0.
	minIdleLimit = 50 * time.Millisecond
	// maxLifetime ends even a busy connection, because only a dial finds out that the sink's name has moved.
	maxLifetime = time.Minute
)

// lifetime is up to a quarter short of maxLifetime, so that connections that were opened together do not end together.
func lifetime() time.Duration { return maxLifetime - rand.N(maxLifetime/4) }

// expired reports whether an idle connection is past its lifetime, or has waited for as long as it may.
func (c *conn) expired(now time.Time) bool {
	return !now.Before(c.retireAt) || now.Sub(c.idleSince) >= c.idleLimit
}

// parseKeepAlive returns how long a connection may be idle under a Keep-Alive header such as "timeout=5, max=100". It
// returns 0 if the header states no timeout.
func parseKeepAlive(value string) time.Duration {
	for parameter := range strings.SplitSeq(value, ",") {
		name, number, _ := strings.Cut(parameter, "=")
		if !strings.EqualFold(strings.TrimSpace(name), "timeout") {
			continue
		}
		if seconds, err := strconv.ParseUint(strings.Trim(number, "\" \t"), 10, 32); err == nil {
			timeout := time.Duration(seconds) * time.Second
			return min(max(timeout-idleMargin, timeout/2, minIdleLimit), idleTimeout)
		}
	}
	return 0
}
