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
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	maxName = 128 // a name goes into URLs, storage keys and log lines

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
	checkName(p, "/bus", s.Bus)
	s.checkSelection(p)
	s.checkStart(p)
	s.checkConfig(p)
	if s.Protocol != protocolHTTP {
		p.addf("/protocol", "the protocol %.40q is not supported; the only one is HTTP, in capitals, for https sinks too", s.Protocol)
	}
	if s.Sink != "" && s.Sink != webhook.Mask {
		_, err := webhook.ParseURL(s.Sink)
		p.add("/sink", err)
	}
	s.ProtocolSettings.check(p, s.SinkCredential != nil)
	if s.SinkCredential != nil {
		p.add("/sinkcredential", s.SinkCredential.Validate())
	}
	if len(s.SigningSecrets) > maxSigningSecrets {
		p.addf("/signingsecrets", "there can be at most %d signing secrets; remove those that no receiver uses", maxSigningSecrets)
	}
	for i, secret := range s.SigningSecrets {
		if _, err := webhook.SigningKey(secret); err != nil && secret != webhook.Mask {
			p.add("/signingsecrets/"+strconv.Itoa(i), err)
		}
	}
	s.Delivery.check(p, s.ProtocolSettings.Mode)
}

func checkName(p *problems, pointer, name string) {
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
	}
	if len(name) > maxName || strings.HasPrefix(name, ".") || strings.ContainsFunc(name, foreign) {
		p.addf(pointer, "a name is 1 to %d ASCII letters, digits, hyphens, underscores and dots, and does not start with a dot", maxName)
	}
}

func (s *Subscription) checkSelection(p *problems) {
	if len(s.Source) > maxSource {
		p.addf("/source", "source has at most %d bytes", maxSource)
	}
	if len(s.Types) > maxTypes {
		p.addf("/types", "there can be at most %d types; use a prefix filter for a family of them", maxTypes)
	}
	for i, name := range s.Types {
		if name == "" || len(name) > maxType {
			p.addf("/types/"+strconv.Itoa(i), "a type has 1 to %d bytes", maxType)
		}
	}
}

func (s *Subscription) checkStart(p *problems) {
	if s.Start == "" || s.Start == defaultStart || s.Start == "earliest" || position.MatchString(s.Start) {
		return
	}
	if _, err := time.Parse(time.RFC3339, s.Start); err != nil {
		p.addf("/start", "start is latest, earliest, an RFC 3339 time such as 2030-01-31T12:00:00Z, or an event's position, not %.40q", s.Start)
	}
}

func (s *Subscription) checkConfig(p *problems) {
	if len(s.Config) == 0 {
		return
	}
	config := jsonscan.Trim(string(s.Config))
	if len(config) > maxConfig || !strings.HasPrefix(config, "{") || !json.Valid(s.Config) {
		p.addf("/config", "config is a JSON object of at most %d KiB", maxConfig>>10)
		return
	}
	for key := range jsonscan.Members(config) {
		if key == "" {
			p.addf("/config", "a key of config cannot be empty")
		}
	}
}

var modes = []string{string(delivery.Structured), string(delivery.Binary), string(delivery.Batch)}

func (settings *ProtocolSettings) check(p *problems, hasCredential bool) {
	p.add("/protocolsettings/method", webhook.CheckMethod(settings.Method))
	if mode := string(settings.Mode); !slices.Contains(modes, mode) {
		p.addf("/protocolsettings/mode", "unknown mode %.40q; %s", mode, suggest.Remedy(mode, modes, "use structured, binary or batch"))
	}
	settings.checkHeaderEncoding(p)
	if len(settings.Headers) == 0 {
		return
	}
	size, spellings := 0, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(settings.Headers)) {
		size += len(name) + len(settings.Headers[name])
		if err := webhook.CheckHeader(name, settings.Headers[name], hasCredential); err != nil {
			p.add(headerPointer(name), err)
		} else if other, repeated := spellings[strings.ToLower(name)]; repeated {
			p.addf(headerPointer(name), "%s and %s are the same header; remove one", other, name)
		}
		spellings[strings.ToLower(name)] = name
	}
	if len(settings.Headers) > maxHeaders || size > maxHeaderBytes {
		p.addf("/protocolsettings/headers", "there can be at most %d headers, of %d KiB in all", maxHeaders, maxHeaderBytes>>10)
	}
}

func (settings *ProtocolSettings) checkHeaderEncoding(p *problems) {
	const pointer = "/protocolsettings/headerencoding"
	switch encoding := settings.HeaderEncoding; {
	case encoding == "":
	case encoding != delivery.NoEncoding:
		p.addf(pointer, "unknown headerencoding %.40q; use percent or none", encoding)
	case settings.Mode != delivery.Binary:
		p.addf(pointer, "headerencoding has no effect in this mode; set protocolsettings.mode to binary, or remove it")
	}
}

func headerPointer(name string) string { return pointerTo("/protocolsettings/headers", name) }

func (d *Delivery) check(p *problems, mode delivery.Mode) {
	checkRange(p, "/delivery/timeout", d.Timeout, minDuration, maxTimeout)
	checkRange(p, "/delivery/concurrency", d.Concurrency, 1, maxConcurrency)
	if inRange := d.RateLimit >= minRateLimit && d.RateLimit <= maxRateLimit; !inRange && d.RateLimit != 0 {
		p.addf("/delivery/ratelimit", "ratelimit must be from %v to %d requests a second, or 0 for none", minRateLimit, maxRateLimit)
	}

	retry := d.Retry
	checkRange(p, "/delivery/retry/attempts", retry.Attempts, 0, maxAttempts)
	if checkRange(p, "/delivery/retry/backoff", retry.Backoff, minDuration, maxBackoff) {
		checkRange(p, "/delivery/retry/maxbackoff", retry.MaxBackoff, retry.Backoff, maxBackoff)
	}
	checkRange(p, "/delivery/retry/maxage", retry.MaxAge, minDuration, maxMaxAge)
	for i, status := range retry.Final {
		if status < minFinal || status > maxFinal || slices.Contains(retry.Final[:i], status) {
			p.addf("/delivery/retry/final/"+strconv.Itoa(i), "final lists HTTP statuses from %d to %d, each once", minFinal, maxFinal)
			break
		}
	}

	if mode == delivery.Batch {
		checkRange(p, "/delivery/batch/size", d.Batch.Size, 1, maxBatchSize)
		checkRange(p, "/delivery/batch/wait", d.Batch.Wait, 0, maxBatchWait)
	} else if d.Batch != (Batch{}) {
		p.addf("/delivery/batch", "batch settings have no effect in this mode; set protocolsettings.mode to batch, or remove them")
	}
}

func checkRange[T cmp.Ordered](p *problems, pointer string, value, least, most T) (ok bool) {
	if value < least || value > most {
		p.addf(pointer, "%s must be from %v to %v", pointer[strings.LastIndexByte(pointer, '/')+1:], least, most)
		return false
	}
	return true
}
