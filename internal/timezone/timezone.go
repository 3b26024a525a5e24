// Package timezone loads the time zones that filters and transformers name.
package timezone

import (
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones have to work in an empty container and on Windows.
)

// maxCached is more zones than there are. Only a file system that ignores case has further names for them.
const maxCached = 2048

// validName keeps a name that comes from an event inside the zone database.
var validName = regexp.MustCompile(`^[A-Za-z][\w+-]{0,30}(/[\w+-]{1,30}){0,2}$`)

// cache is needed because time.LoadLocation parses a file on every call.
var cache = struct {
	sync.RWMutex
	byName map[string]*time.Location
}{byName: map[string]*time.Location{"": time.UTC}}

// Load returns the zone with an IANA name, or UTC for the empty name. It refuses the machine's own zone, which would
// differ between replicas.
func Load(name string) (zone *time.Location, found bool) {
	cache.RLock()
	zone, found = cache.byName[name]
	cache.RUnlock()
	if found {
		return zone, true
	}
	if !validName.MatchString(name) || name == "Local" || name == "localtime" {
		return nil, false
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, false
	}
	cache.Lock()
	defer cache.Unlock()
	if len(cache.byName) < maxCached {
		cache.byName[strings.Clone(name)] = zone
	}
	return zone, true
}
