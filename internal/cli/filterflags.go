package cli

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// A filterFlag is a dialect that fits on a command line.
type filterFlag struct {
	dialect, usage string
	// operand turns the flag's value into the dialect's.
	operand func(flag, text string) (json.RawMessage, error)
}

var filterFlags = [...]filterFlag{
	{"exact", "a `path=text` that must be equal", pathOperand},
	{"prefix", "a `path=text` that it must start with", pathOperand},
	{"suffix", "a `path=text` that it must end with", pathOperand},
	{"sql", "a CloudEvents SQL `expression` that must hold", textOperand},
	{"sql92", "a RocketMQ `selector` that must hold", textOperand},
	{"cel", "a CEL `expression` that must hold", textOperand},
	{"pattern", "an EventBridge `pattern` that must hold, as JSON", jsonOperand},
}

func pathOperand(flag, text string) (json.RawMessage, error) {
	path, value, err := pair(flag, text)
	return fmt.Appendf(nil, "{%s:%s}", jsonscan.AppendString(nil, path), jsonscan.AppendString(nil, value)), err
}

func textOperand(_, text string) (json.RawMessage, error) {
	return jsonscan.AppendString(nil, text), nil
}

func jsonOperand(flag, text string) (json.RawMessage, error) {
	if err := jsonscan.Validate(text, event.MaxDepth); err != nil {
		return nil, misuse("--%s is not valid JSON: %v", flag, err)
	}
	return json.RawMessage(text), nil
}

// filterValues holds what each of the filterFlags was given.
type filterValues [len(filterFlags)][]string

func (v *filterValues) addFlags(cmd *cobra.Command) {
	for i, flag := range filterFlags {
		cmd.Flags().StringArrayVar(&v[i], flag.dialect, nil, flag.usage)
	}
}

// requireTenant adds the condition that an event is the tenant's, unless name is empty.
func (v *filterValues) requireTenant(name string) {
	if name != "" {
		exact := slices.IndexFunc(filterFlags[:], func(f filterFlag) bool { return f.dialect == "exact" })
		v[exact] = append(v[exact], tenant.Extension+"="+name)
	}
}

// searchFilter returns the filter of a search, or nothing for none. A search that finds nothing looks the same whether the
// filter is right or not, so its warnings are printed.
func (p *program) searchFilter(v *filterValues) (string, error) {
	text, err := v.json()
	if text == nil {
		return "", err
	}
	origin := input.Value{JSON: text}
	filter, err := dialects.Compile(text)
	if err != nil {
		return "", origin.Locate(err)
	}
	for _, warning := range filter.Warnings() {
		p.warn("%s", warning.Detail)
	}
	return string(text), nil
}

// json returns nil if no flag was given.
func (v *filterValues) json() (json.RawMessage, error) {
	var filters []map[string]json.RawMessage
	for i, flag := range filterFlags {
		for _, text := range v[i] {
			operand, err := flag.operand(flag.dialect, text)
			if err != nil {
				return nil, err
			}
			filters = append(filters, map[string]json.RawMessage{flag.dialect: operand})
		}
	}
	if filters == nil {
		return nil, nil
	}
	return json.Marshal(filters)
}
