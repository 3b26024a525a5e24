package natsconn

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// maxCluster bounds how many of a cluster's servers are remembered and tried, and maxAddress the length of each.
	maxCluster = 8
	maxAddress = 260

	// clusterMemory is how long a cluster's other servers are tried after a connection was last in use. An older
	// address may be somebody else's by now, and must not be sent the credential.
	clusterMemory = 10 * time.Minute
)

// A Cluster is what one connection leaves to the next: the servers that may stand in for the one in the URL.
type Cluster struct {
	addresses []string // Nobody changes them.
	Seen      time.Time
}

func (c Cluster) standIns() []string {
	if time.Since(c.Seen) >= clusterMemory {
		return nil
	}
	return c.addresses
}

// pickAddresses reorders its argument.
func pickAddresses(advertised []string) []string {
	addresses := slices.DeleteFunc(advertised, func(address string) bool {
		return len(address) > maxAddress || strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r > '~' })
	})
	// The order is random, so that the clients of a server that fails do not all move to the same one.
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return slices.Clone(addresses[:min(len(addresses), maxCluster)])
}
