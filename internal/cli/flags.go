package cli

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A choice is a flag that takes one of a few words, the first of which is the default.
type choice struct {
	value   string
	allowed []string
}

func oneOf(allowed ...string) choice { return choice{value: allowed[0], allowed: allowed} }

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return strings.Join(c.words(), "|") }

func (c *choice) words() []string {
	return slices.DeleteFunc(slices.Clone(c.allowed), func(word string) bool { return word == "" })
}

func (c *choice) Set(word string) error {
	if word = strings.ToLower(word); !slices.Contains(c.allowed, word) {
		return fmt.Errorf("%q is not one of %s", word, strings.Join(c.words(), ", "))
	}
	c.value = word
	return nil
}

// add makes c a flag of cmd, which the shell can complete.
func (c *choice) add(cmd *cobra.Command, name, shorthand, usage string) {
	cmd.Flags().VarP(c, name, shorthand, usage)
	completeFlag(cmd, name, cobra.FixedCompletions(c.words(), cobra.ShellCompDirectiveNoFileComp))
}

func (p *program) addOutputFlag(cmd *cobra.Command) {
	p.output.add(cmd, "output", "o", "text for people, or json for scripts")
}

// words is a flag that may be repeated, or hold several values between commas or
// white space. It takes any text, so no error can repeat a secret.
type words []string

func (w *words) String() string { return "" }

func (w *words) Type() string { return "list" }

func (w *words) Set(text string) error {
	*w = append(*w, strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })...)
	return nil
}

// A count is a flag that takes a whole number from 0 on.
type count int

func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Type() string { return "n" }

func (c *count) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return fmt.Errorf("%q is not a whole number from 0 on", text)
	}
	*c = count(n)
	return nil
}

// A duration is a flag that takes a length of time as the API writes it, days included.
type duration subscription.Duration

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return subscription.Duration(*d).String()
}

func (d *duration) Type() string { return "duration" }

func (d *duration) Set(text string) error {
	return (*subscription.Duration)(d).UnmarshalText([]byte(text))
}

// A window is a duration that can be off, which is how a bus without one is listed.
type window struct{ *duration }

func (w window) Set(text string) error {
	if text == "off" {
		text = "0"
	}
	return w.duration.Set(text)
}

// A size is a flag that takes a number of bytes, such as 10GiB or 500MB.
type size int64

var sizeSyntax = regexp.MustCompile(`(?i)^([0-9]+(?:\.[0-9]+)?) ?(?:([kmgtp])(i?))?b?$`)

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return formatSize(int64(*s))
}

func (s *size) Type() string { return "size" }

func (s *size) Set(text string) error {
	parts := sizeSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || parts[2] == "" && strings.Contains(parts[1], ".") {
		return fmt.Errorf("%q is not a size; write it as 10GiB, 1.5GB, 512MiB or a number of bytes", text)
	}
	step := big.NewRat(1000, 1)
	if parts[3] != "" {
		step.SetInt64(1024)
	}
	amount, _ := new(big.Rat).SetString(parts[1])
	if parts[2] != "" {
		for range strings.Index("kmgtp", strings.ToLower(parts[2])) + 1 {
			amount.Mul(amount, step)
		}
	}
	bytes := new(big.Int).Quo(amount.Num(), amount.Denom())
	if !bytes.IsInt64() {
		return fmt.Errorf("%q is more than any disk holds; check the unit", text)
	}
	*s = size(bytes.Int64())
	return nil
}

// A point is a flag that names a place in a log, in the form that the API takes.
type point string

// pointForms is for help texts.
const pointForms = `earliest, a position, a time, or how long ago (2h, 7d)`

func (p *point) String() string { return string(*p) }

func (p *point) Type() string { return "point" }

func (p *point) Set(text string) error {
	_, notPosition := resource.ParsePosition(text)
	_, notTime := time.Parse(time.RFC3339, text)
	if text == "earliest" || text == "latest" || notPosition == nil || notTime == nil {
		*p = point(text)
		return nil
	}
	var ago duration
	if ago.Set(text) == nil && ago > 0 {
		*p = point(time.Now().Add(-time.Duration(ago)).UTC().Format(time.RFC3339Nano))
		return nil
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if local, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), time.Local); err == nil {
			*p = point(local.Format(time.RFC3339Nano))
			return nil
		}
	}
	return errors.New(`write earliest, latest, a position such as 42-0, a time such as "2026-03-01 14:30", or how long ago, such as 2h`)
}

// A moment is a flag that takes those points which are times.
type moment time.Time

func (m *moment) String() string { return "" }

func (m *moment) Type() string { return "time" }

func (m *moment) Set(text string) error {
	var p point
	if p.Set(text) != nil || (*time.Time)(m).UnmarshalText([]byte(p)) != nil || time.Time(*m).IsZero() {
		return errors.New(`write a time such as "2026-03-01 14:30", or how long ago, such as 2h`)
	}
	return nil
}

// pair splits the value of a flag such as --attribute region=eu.
func pair(flag, text string) (name, value string, err error) {
	parts := pairSyntax.FindStringSubmatch(text)
	if parts == nil {
		return "", "", misuse("--%s takes NAME=VALUE, not %q", flag, text)
	}
	return parts[1], parts[2], nil
}

// pairSyntax splits at the first = that is not within a quoted key of a path, as in data["a=b"]=c.
var pairSyntax = regexp.MustCompile(`(?s)^((?:\["(?:\\.|[^"\\])*"\]|\['(?:\\.|[^'\\])*'\]|[^=])+)=(.*)$`)

// isGiven reports whether a flag or its variable has set something.
func isGiven(flags *pflag.FlagSet, name string) bool {
	f := flags.Lookup(name)
	return f.Changed && (f.Value.Type() == "list" || f.Value.String() != "" && f.Value.String() != "false")
}

// checkClash refuses two flags together.
func checkClash(flags *pflag.FlagSet, one, other, why string) error {
	if isGiven(flags, one) && isGiven(flags, other) {
		return misuse("%s contradicts %s: %s; leave one out", spelling(flags, one), spelling(flags, other), why)
	}
	return nil
}

// checkNeeds refuses the first flag of each pair without the second.
func checkNeeds(flags *pflag.FlagSet, pairs [][2]string) (errs []error) {
	for _, need := range pairs {
		if isGiven(flags, need[0]) && !isGiven(flags, need[1]) {
			errs = append(errs, misuse("%s needs --%s", spelling(flags, need[0]), need[1]))
		}
	}
	return errs
}
