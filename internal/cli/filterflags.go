package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/dialects"
)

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
	text, err := filtersJSON(v[:])
	if text == nil {
		return "", err
	}
	origin := input.Value{JSON: text}
	filter, err := dialects.Compile(text)
	if err != nil {
		return "", origin.Locate(err)
	}
	for _, warning := range filter.Warnings() {
		p.notes.Line("%s %s", terminal.Yellow.Of("warning:"), warning.Detail)
	}
	return string(text), nil
}
