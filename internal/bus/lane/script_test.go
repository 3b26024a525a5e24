package lane_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
)

var update = flag.Bool("update", false, "rewrite the scripts in testdata with what the lane does now")

// TestScripts runs each file of testdata against one lane. A line that is not indented is a command or a comment.
// The indented lines below a command are what the lane must do in return, each with its time in seconds. The commands
// are the cases of script.do. The store takes no time, and backoffs have no jitter.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("there are no scripts:", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.ReplaceAll(string(content), "\r\n", "\n")
			got, err := runScript(want)
			switch {
			case err != nil:
				t.Fatalf("%s%v", got, err)
			case *update:
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			case got != want:
				t.Fatalf("the lane did this instead; if that is right, run the test with -update:\n%s", got)
			}
		})
	}
}

// runScript returns the script with what the lane did in place of its indented lines.
func runScript(text string) (string, error) {
	var out strings.Builder
	err := catch(func() {
		c := &script{world: newWorld(func(int64) int64 { return 0 })}
		c.history = &strings.Builder{}
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, " ") {
				continue
			}
			out.WriteString(line)
			if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(line, "#") {
				c.do(words[0], words[1:])
				c.run(0)
				c.subscriber.promises.checkCounts()
			}
			for happened := range strings.Lines(c.history.String()) {
				out.WriteString("  " + happened)
			}
			c.history.Reset()
		}
	})
	return out.String(), err
}

type script struct {
	*world
	subscriber *subscriber
}

// do runs one command. Events are named by their place in the log, from 1.
func (c *script) do(command string, words []string) {
	s, options := c.subscriber, optionsOf(words)
	switch command {
	case "subscribe": // subscribe [log=COUNT] [start=EVENT] [SETTING=VALUE...], where the log has so many events already
		c.subscriber = &subscriber{id: 1, kinds: 1, compiles: true, sink: manual}
		c.subscriber.policy = options.policy(lane.Policy{Sink: 'a', Concurrency: 1, Backoff: 1000, MaxBackoff: 60_000, MaxAge: 3_600_000})
		for range options.number("log", 0) {
			c.publish(logEvent{})
		}
		c.run(0)
		c.subscribe(c.subscriber, resource.At(uint64(options.number("start", len(c.log)+1)), 0))
	case "replace": // replace [SETTING=VALUE...]
		s.replace(options.policy(s.policy), true)
	case "break": // The subscription is replaced by one that does not compile.
		s.replace(s.policy, false)
	case "publish": // publish COUNT [keys=LETTERS] [delay=DURATION]
		c.publishAsTold(number(words[0]), options)
	case "answer": // answer EVENT VERDICT|RESULT [hold=DURATION] [took=DURATION] [code=NUMBER] ends the attempt that holds the event.
		c.answer(number(words[0]), words[1], options)
	case "sink": // sink manual|VERDICT [took=DURATION] makes the sink wait for "answer", or give that verdict to all.
		s.sink = manual
		if words[0] != "manual" {
			s.sink = func([]lane.Part) (lane.Answer, bool) { return options.answer(words[0]), true }
		}
	case "receive": // receive [max=COUNT] [lease=DURATION] makes one worker wait until it gets something.
		s.ask(&worker{max: options.number("max", 1), lease: options.duration("lease", s.policy.Lease)})
	case "ack", "release", "reject", "extend", "return": // ack EVENT [after=DURATION] [of=NUMBER] uses that lease of the event, or its last.
		c.settle(command, number(words[0]), options)
	case "allow": // allow RATE is what the sink's handshake answers from now on.
		s.allowedRate = float64(number(words[0]))
	case "wait": // wait DURATION
		c.run(milliseconds(words[0]))
	case "jump": // jump DURATION sets the wall clock forward, or back if that is negative.
		c.jump(milliseconds(words[0]))
		s.promises.clockJumped(milliseconds(words[0]))
	case "format1": // The process starts anew beside an old replica.
		c.format1 = true
		c.open()
	case "pause":
		s.pause("a pause was requested")
	case "resume":
		s.resume()
	case "retry": // retry EVENT, where 0 is all
		s.retry(resource.At(uint64(number(words[0])), 0))
	case "replay": // replay FIRST LAST
		s.replay(resource.At(uint64(number(words[0])), 0), resource.At(uint64(number(words[1])), 0))
	case "store": // store up|down|full, where full is about the dead letters
		c.storeDown, c.deadLettersFull = words[0] == "down", words[0] == "full"
	case "outage": // outage begins|ends
		c.setLeaseLapsed(words[0] == "begins")
	case "commit": // All of the backlog moves to the store too.
		c.set.SealChunks()
		c.commitNow()
	case "crash":
		c.crash()
	case "restart":
		c.restart()
	case "drain": // A handover begins, and waits for the attempts in flight.
		c.set.BeginHandover(c.now)
		c.handingOver = true
	case "hurry": // hurry EVENT makes the scans overdue that have not come to that event.
		c.hurry(uint64(number(words[0])))
	case "ask": // ask EVENT says whether the attempt that holds the event would go on after a wait.
		c.note("is wanted: %t", s.lane().Wants(c.attemptAt(number(words[0])).taken, c.now))
	case "evict": // evict EVENT gives up the log before that event.
		c.evict(uint64(number(words[0])))
	case "trim": // trim EVENT gives up the log before that event, as far as nothing needs it.
		c.trim(uint64(number(words[0])))
	case "damage": // The store loses all its chunks.
		clear(c.chunks)
		s.promises.mayLoseChunks = true
	case "status":
		c.noteStatus()
	default:
		violated("there is no command %q", command)
	}
}

func manual([]lane.Part) (lane.Answer, bool) { return lane.Answer{}, false }

func (c *script) publishAsTold(count int, options options) {
	for i := range count {
		var ev logEvent
		if keys := options["keys"]; keys != "" {
			ev.key = int(keys[i%len(keys)])
		}
		if delay := options.duration("delay", 0); delay != 0 {
			ev.deliverAt = c.now + delay
		}
		c.publish(ev)
	}
}

func (c *script) attemptAt(event int) *attempt {
	holdsEvent := func(part lane.Part) bool { return part.Entry.Pos.Seq() == uint64(event) }
	i := slices.IndexFunc(c.attempts, func(a *attempt) bool { return slices.ContainsFunc(a.taken.Parts, holdsEvent) })
	if i < 0 {
		violated("no attempt holds the event %d", event)
	}
	return c.attempts[i]
}

func (c *script) answer(event int, outcome string, options options) {
	a := c.attemptAt(event)
	if result := slices.Index(resultNames, outcome); result >= 0 {
		for i := range a.taken.Parts {
			a.taken.Parts[i].Result, a.taken.Parts[i].Detail = lane.Result(result), "it was "+outcome
		}
		a.settle(lane.Answer{})
		return
	}
	a.settle(a.withHandshake(options.answer(outcome)))
}

func (c *script) settle(action string, event int, options options) {
	its := slices.DeleteFunc(slices.Clone(c.subscriber.holdings), func(h *holding) bool { return h.entry.Pos.Seq() != uint64(event) })
	which := options.number("of", len(its))
	if which < 1 || which > len(its) {
		violated("the event %d has had %d leases", event, len(its))
	}
	settlement := lane.Settlement{Action: lane.Action(slices.Index(actionNames, action)), After: options.duration("after", lane.ByPolicy)}
	c.subscriber.settle(its[which-1], settlement)
}

func (c *script) noteStatus() {
	status := c.subscriber.status()
	text := fmt.Sprintf("%s; matched %d, delivered %d, dead letters %d, backlog %d",
		status.State, status.Matched, status.Delivered, status.DeadLettered, status.Backlog)
	if status.Lost != nil {
		text += fmt.Sprintf(", lost %d from %d to %d", status.Lost.Count, status.Lost.From.Seq(), status.Lost.To.Seq())
	}
	if pull := status.Pull; pull != nil {
		text += fmt.Sprintf(", leased %d", pull.Leased)
		if !pull.LastReceive.IsZero() {
			text += "; asked at " + c.timeText(pull.LastReceive.UnixMilli())
		}
	}
	if strings.Contains(status.Reason, "nothing waits") {
		text += "; nothing waits"
	}
	if !status.Until.IsZero() {
		text += "; until " + c.timeText(status.Until.UnixMilli())
	}
	if status.LastError != nil {
		text += "; last error: " + status.LastError.Detail
	}
	c.note("%s", text)
}

// options are the words of a command that have the form NAME=VALUE.
type options map[string]string

func optionsOf(words []string) options {
	o := options{}
	for _, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok {
			o[name] = value
		}
	}
	return o
}

func (o options) text(name, otherwise string) string {
	if value, ok := o[name]; ok {
		return value
	}
	return otherwise
}

func (o options) number(name string, otherwise int) int {
	return number(o.text(name, strconv.Itoa(otherwise)))
}

func (o options) fraction(name string, otherwise float64) float64 {
	f, err := strconv.ParseFloat(o.text(name, fmt.Sprint(otherwise)), 64)
	if err != nil {
		violated("%v", err)
	}
	return f
}

func (o options) duration(name string, otherwise int64) int64 {
	return milliseconds(o.text(name, fmt.Sprint(otherwise, "ms")))
}

func (o options) policy(was lane.Policy) lane.Policy {
	// A subscription with a lease is for workers, and has no sink.
	lease, sink := o.duration("lease", was.Lease), uint64(o.text("sink", string(rune(was.Sink)))[0])
	if lease > 0 {
		sink = 0
	}
	return lane.Policy{
		Pull: lease > 0, Lease: lease, Handshake: o.text("handshake", fmt.Sprint(was.Handshake)) == "true",
		Sink: sink, OrderBy: o.text("orderby", was.OrderBy),
		Concurrency: o.number("concurrency", was.Concurrency), RateLimit: o.fraction("rate", was.RateLimit),
		BatchSize: o.number("batch", was.BatchSize), BatchWait: o.duration("batchwait", was.BatchWait),
		Attempts: o.number("attempts", was.Attempts), MaxAge: o.duration("maxage", was.MaxAge),
		Backoff: o.duration("backoff", was.Backoff), MaxBackoff: o.duration("maxbackoff", was.MaxBackoff),
	}
}

func (o options) answer(verdict string) lane.Answer {
	i := slices.Index(verdictNames, verdict)
	if i < 0 {
		violated("there is no verdict %q", verdict)
	}
	return lane.Answer{
		Verdict: lane.Verdict(i), Code: uint16(o.number("code", 1)), Detail: "the sink said " + verdict,
		Hold: o.duration("hold", 0), Took: o.duration("took", 0),
	}
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		violated("%v", err)
	}
	return n
}

func milliseconds(text string) int64 {
	d, err := time.ParseDuration(text)
	if err != nil {
		violated("%v", err)
	}
	return d.Milliseconds()
}
