package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
)

// The cluster keeps a view of the members and leases, which its mirror of their table brings up to date.

// A peer is a member as this replica has seen it, itself included.
type peer struct {
	memberRecord
	revision uint64
	// renewed is when we first saw that revision.
	renewed time.Time
}

func (c *Cluster) apply(records []store.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range records {
		var err error
		if name, ok := strings.CutPrefix(r.Key, memberKeys); ok {
			err = c.applyMember(name, r)
		} else if name, ok := strings.CutPrefix(r.Key, leaseKeys); ok {
			err = c.applyLease(name, r)
		}
		if err != nil {
			c.logger.ErrorLimited("a stored record cannot be read", "key", r.Key, "error", err)
			c.store.Damage.Note(damage.Finding{
				Kind: damage.Leases, Detail: fmt.Sprintf("the record %s cannot be read: %v", r.Key, err), Cost: "it counts as missing, and nothing is lost",
			})
		}
	}
}

func (c *Cluster) applyMember(name string, r store.Record) error {
	id, err := store.ParseID(name)
	if err != nil {
		return err
	}
	delete(c.peers, id)
	if r.Value == nil {
		return nil
	}
	p := peer{revision: r.Revision, renewed: time.Now()}
	if err := json.Unmarshal(r.Value, &p.memberRecord); err != nil {
		return err
	}
	c.peers[id] = p
	return nil
}

func (c *Cluster) applyLease(name string, r store.Record) error {
	id, err := store.ParseShardID(name)
	if err != nil {
		return err
	}
	delete(c.leases, id)
	if r.Value == nil {
		return nil
	}
	var l leaseRecord
	if err := json.Unmarshal(r.Value, &l); err != nil {
		return err
	}
	c.leases[id] = l
	return nil
}

func (c *Cluster) knownPeers() map[store.ID]peer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.peers)
}

func (c *Cluster) knownLeases() map[store.ShardID]leaseRecord {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.leases)
}

func (c *Cluster) knownLease(id store.ShardID) leaseRecord {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.leases[id]
}
