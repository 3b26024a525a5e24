// Package jq runs jq programs that cannot be trusted to end.
//
// gojq interprets the program. It has no limits of its own, so this package counts the work that a run does: every
// instruction (meter.go), and, before it starts, every built-in whose cost depends on its operands (guards.go,
// cost.go). Counting makes the outcome independent of the machine's load. The count also goes to a cpu.Meter, by
// which long runs take turns.
package jq

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxSource bounds the time to compile, and the work of one stretch of code without a loop.
	maxSource = 64 << 10
	// maxPatterns is how many regular expressions a machine may remember. gojq never forgets one, so a program that
	// builds them from events would otherwise grow for ever.
	maxPatterns = 64
)

// Program is a compiled program, safe for concurrent use.
type Program struct {
	// query is the program after its guards were added.
	query        *gojq.Query
	machines     sync.Pool
	mentionsData bool
}

// machine is the program's code bound to a meter. One run uses it at a time.
type machine struct {
	code  *gojq.Code
	meter meter
}

// Compile checks a program. The error is an *event.InputError without a pointer.
func Compile(source string) (*Program, error) {
	if len(source) > maxSource {
		return nil, &event.InputError{Detail: fmt.Sprintf("the program has %d bytes and the limit is %d; shorten it", len(source), maxSource)}
	}
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, syntaxError(source, err)
	}
	if query.Meta != nil || len(query.Imports) > 0 {
		return nil, &event.InputError{Detail: "modules are not available; define the functions in the program itself"}
	}
	guarded, err := guard(query)
	if err != nil {
		return nil, &event.InputError{Detail: err.Error()}
	}
	p := &Program{query: guarded, mentionsData: dataMember.MatchString(source)}
	m, err := p.newMachine()
	if err != nil {
		return nil, &event.InputError{Detail: explainCompileError(err)}
	}
	p.machines.Put(m)
	return p, nil
}

var dataMember = regexp.MustCompile(`\.data\s*[.\[|]`)

// MentionsData reports whether the program's text goes into the event's data, as .data.total and .data | keys do.
func (p *Program) MentionsData() bool { return p.mentionsData }

func syntaxError(source string, err error) error {
	refusal := &event.InputError{Detail: "the program is not valid jq: " + err.Error()}
	if at, ok := errors.AsType[*gojq.ParseError](err); ok {
		start := min(max(at.Offset-len(at.Token), 0), len(source))
		refusal.Column = utf8.RuneCountInString(source[:start]) + 1
	}
	return refusal
}

func explainCompileError(err error) string {
	detail := strings.ReplaceAll(err.Error(), userPrefix, "")
	if signature, ok := strings.CutPrefix(detail, "function not defined: "); ok {
		if nearest, ok := suggest.Nearest(signature, builtins()); ok {
			return fmt.Sprintf("%s; did you mean %s?", detail, nearest)
		}
	}
	return detail
}

// builtins lists gojq's functions as name/arity.
var builtins = sync.OnceValue(func() []string {
	listed, _ := mustParse("builtins").Run(nil).Next()
	var signatures []string
	for _, signature := range listed.([]any) {
		signatures = append(signatures, signature.(string))
	}
	return signatures
})

func mustParse(source string) *gojq.Query {
	query, err := gojq.Parse(source)
	if err != nil {
		panic(fmt.Sprintf("jq: %v in %s", err, source))
	}
	return query
}

func (p *Program) newMachine() (*machine, error) {
	m := new(machine)
	var err error
	m.code, err = gojq.Compile(p.query, m.meter.functions()...)
	return m, err
}

// Run gives the program's one output for input, which is valid JSON, or nil if there is none. It fails if pace
// stops.
func (p *Program) Run(ctx context.Context, input string, pace *cpu.Meter) ([]byte, error) {
	value, err := decode(input, pace)
	if err != nil {
		return nil, err
	}
	m, ok := p.machines.Get().(*machine)
	if !ok {
		if m, err = p.newMachine(); err != nil {
			return nil, err
		}
	}
	m.meter.start(ctx, pace)
	defer func() {
		m.meter.finish()
		if len(m.meter.patterns) <= maxPatterns {
			p.machines.Put(m)
		}
	}()

	outputs := m.code.RunWithContext(&m.meter, value)
	first, ok, err := m.next(outputs)
	if !ok {
		return nil, err
	}
	switch _, more, err := m.next(outputs); {
	case err != nil:
		return nil, err
	case more:
		return nil, errors.New("the program gave several outputs; it must give one event, or none to drop it")
	}
	return m.encode(first)
}

// next runs the program up to its next output.
func (m *machine) next(outputs gojq.Iter) (output any, ok bool, err error) {
	output, ok = outputs.Next()
	if m.meter.err != nil {
		return nil, false, m.meter.err
	}
	switch raised := output.(type) {
	case gojq.ValueError:
		if halt, ok := raised.(*gojq.HaltError); ok && halt.ExitCode() == 0 {
			return nil, false, nil
		}
		// Its Error method would print the value, however large.
		text, ok := raised.Value().(string)
		if !ok {
			text = gojq.Preview(raised.Value())
		}
		return nil, false, fmt.Errorf("the program raised an error: %.200s", text)
	case error:
		return nil, false, explainRunError(raised)
	}
	return output, ok, nil
}

// timeWithFraction finds such a time in the error of strptime, which fromdate calls.
var timeWithFraction = regexp.MustCompile(`^strptime\(.*"[0-9-]+T[0-9:]+\.[0-9]`)

func explainRunError(err error) error {
	if timeWithFraction.MatchString(err.Error()) {
		return fmt.Errorf(`%w; to drop a fraction of a second, put sub("[.][0-9]+"; "") first`, err)
	}
	return err
}

func (m *machine) encode(output any) ([]byte, error) {
	if _, ok := output.(map[string]any); !ok {
		return nil, fmt.Errorf("the program gave %s and must give the whole event; to replace the data, write .data = (…)", gojq.Preview(output))
	}
	// A value that shares its parts can be far larger as text than in memory.
	size := m.meter.weigh(output)
	if m.meter.err != nil {
		return nil, m.meter.err
	}
	if size.values+size.bytes > maxOutput {
		return nil, fmt.Errorf("the program's output is over the event size limit of %d bytes", event.MaxSize)
	}
	if !m.meter.pace.Allocate(encodingCost * size.total()) {
		return nil, errStopped
	}
	return gojq.Marshal(output)
}

// encodingCost is the work, for each byte of the output, of writing it and reading it as an event. It counts toward no
// limit.
const encodingCost = 4

// maxOutput leaves room for data_base64, which shrinks when decoded. The event's own limit is applied afterwards.
const maxOutput = 2 * event.MaxSize
