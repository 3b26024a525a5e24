package subscription

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/naming"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	maxName = naming.MaxLength

	// These bound what one subscription adds to the index and to memory.
	maxSource = 4096
	maxTypes  = 1000
	maxType   = 1024
	maxConfig = 64 << 10
	maxPath   = 1024

	// These bound what each request carries besides its events.
	maxHeaders        = 64
	maxHeaderBytes    = 32 << 10
	maxSigningSecrets = 4

	minDuration    = Duration(time.Millisecond) // timers are no finer
	maxTimeout     = Duration(5 * time.Minute)  // an attempt holds a socket for this long
	maxConcurrency = 1000                       // each request in flight takes a socket
	minRateLimit   = 0.0001                     // about nine requests a day
	maxRateLimit   = 1_000_000                  // more than one process can send
	maxAttempts    = 10_000                     // beyond that, maxage is the better bound
	maxBackoff     = Duration(day)              // the longest that Retry-After can ask for, too
	maxMaxAge      = Duration(30 * day)         // as long as a dead letter is kept
	maxBatchSize   = event.MaxBatchEvents       // what another bus would accept
	maxBatchWait   = Duration(5 * time.Minute)  // waiting events are held in memory
	minFinal       = 300                        // every status below is success
	maxFinal       = 599
)

var position = regexp.MustCompile(`^[0-9]{1,20}-[0-9]{1,10}$`)

// check covers every field that has no compiler of its own. The defaults must have been filled in.
func (s *Subscription) check(p *problems) {
	checkName(p, "/name", s.Name)
	if s.Bus != resource.SystemBus {
		checkName(p, "/bus", s.Bus)
	}
	if s.Tenant != "" {
		p.Add("/tenant", tenant.CheckName(s.Tenant))
	}
	s.checkDescription(p)
	s.checkLabels(p)
	s.checkSelection(p)
	s.checkStart(p)
	s.checkConfig(p)
	s.checkProtocol(p)
	s.Delivery.check(p)
	s.checkBatch(p)
}

func checkName(p *problems, pointer, name string) {
	if name != "" && !naming.Valid(name) {
		p.Addf(pointer, "a name is 1 to %d ASCII letters, digits, hyphens, underscores and dots, and does not start with a dot", maxName)
	}
}

func (s *Subscription) checkSelection(p *problems) {
	if len(s.Source) > maxSource {
		p.Addf("/source", "source has at most %d bytes", maxSource)
	}
	if len(s.Types) > maxTypes {
		p.Addf("/types", "there can be at most %d types; use a prefix filter for a family of them", maxTypes)
	}
	for i, name := range s.Types {
		if name == "" || len(name) > maxType {
			p.Addf("/types/"+strconv.Itoa(i), "a type has 1 to %d bytes", maxType)
		}
	}
}

func (s *Subscription) checkStart(p *problems) {
	if s.Start == "" || s.Start == defaultStart || s.Start == "earliest" || position.MatchString(s.Start) {
		return
	}
	if _, err := time.Parse(time.RFC3339, s.Start); err != nil {
		p.Addf("/start", "start is latest, earliest, an RFC 3339 time such as 2030-01-31T12:00:00Z, or an event's position, not %.40q", s.Start)
	}
}

func (s *Subscription) checkConfig(p *problems) {
	if len(s.Config) == 0 {
		return
	}
	config := jsonscan.Trim(string(s.Config))
	if len(config) > maxConfig || !strings.HasPrefix(config, "{") || !json.Valid(s.Config) {
		p.Addf("/config", "config is a JSON object of at most %d KiB", maxConfig>>10)
		return
	}
	for key := range jsonscan.Members(config) {
		if key == "" {
			p.Addf("/config", "a key of config cannot be empty")
		}
	}
}

func (d *Delivery) check(p *problems) {
	if inRange := d.RateLimit >= minRateLimit && d.RateLimit <= maxRateLimit; !inRange && d.RateLimit != 0 {
		p.Addf("/delivery/ratelimit", "ratelimit must be from %v to %d requests a second, or 0 for none", minRateLimit, maxRateLimit)
	}

	retry := d.Retry
	checkRange(p, "/delivery/retry/attempts", retry.Attempts, 0, maxAttempts)
	if checkRange(p, "/delivery/retry/backoff", retry.Backoff, minDuration, maxBackoff) {
		checkRange(p, "/delivery/retry/maxbackoff", retry.MaxBackoff, retry.Backoff, maxBackoff)
	}
	checkRange(p, "/delivery/retry/maxage", retry.MaxAge, minDuration, maxMaxAge)
	for i, status := range retry.Final {
		if status < minFinal || status > maxFinal || slices.Contains(retry.Final[:i], status) {
			p.Addf("/delivery/retry/final/"+strconv.Itoa(i), "final lists HTTP statuses from %d to %d, each once", minFinal, maxFinal)
			break
		}
	}
}

func (s *Subscription) checkBatch(p *problems) {
	switch d := &s.Delivery; {
	case s.ProtocolSettings.Mode == delivery.Batch:
		checkRange(p, "/delivery/batch/size", d.Batch.Size, 1, maxBatchSize)
		checkRange(p, "/delivery/batch/wait", d.Batch.Wait, 0, maxBatchWait)
	case d.Batch == Batch{}:
	case s.Protocol == ProtocolPull:
		p.Addf("/delivery/batch", "a worker asks for several events with max, so batch settings have no effect; remove them")
	case s.Protocol == ProtocolNATS:
		p.Addf("/delivery/batch", "a NATS message carries one event, so batch settings have no effect; remove them")
	default:
		p.Addf("/delivery/batch", "batch settings have no effect in this mode; set protocolsettings.mode to batch, or remove them")
	}
}

func checkRange[T cmp.Ordered](p *problems, pointer string, value, least, most T) (ok bool) {
	if value < least || value > most {
		p.Addf(pointer, "%s must be from %v to %v", pointer[strings.LastIndexByte(pointer, '/')+1:], least, most)
		return false
	}
	return true
}

// sortedKeys allocates nothing for an empty map, which most of a subscription's are.
func sortedKeys(m map[string]string) []string {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}
