package importer

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/eventbus/eventbus/internal/naming"
	"github.com/eventbus/eventbus/internal/resource"
)

var (
	foreign = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
	accent  = regexp.MustCompile(`\p{Mn}`)
)

// validName returns name as the bus can take it, with room for the suffix, or "" if nothing of it is left.
func validName(name, suffix string) string {
	if foreign.MatchString(name) || strings.HasPrefix(name, ".") {
		name = accent.ReplaceAllString(norm.NFD.String(name), "")
		name = strings.Trim(foreign.ReplaceAllString(name, "-"), ".-")
	}
	return name[:min(len(name), naming.MaxLength-len(suffix))] + suffix
}

// assignNames gives each draft a valid name of its own. Those that are left out take part too, so that mending one,
// or adding the disabled ones, renames no other.
func assignNames(drafts []*draft) {
	var named []*draft
	scopes := map[string]map[string]bool{}
	for _, d := range drafts {
		if d.skipped {
			continue
		}
		named = append(named, d)
		d.out.Name = cmp.Or(validName(d.name, ""), "imported")
		if scopes[d.out.Name] == nil {
			scopes[d.out.Name] = map[string]bool{}
		}
		scopes[d.out.Name][d.scope] = true
	}

	// All that share a name get their scope, and not only the later ones, so that the order of the files does not matter.
	owners := map[string]*draft{}
	for _, d := range named {
		if len(scopes[d.out.Name]) > 1 && d.scope != "" {
			d.out.Name = validName(d.scope+"."+d.out.Name, "")
		}
		if owners[d.out.Name] == nil {
			owners[d.out.Name] = d
		}
	}

	lastNumber := map[string]int{}
	for _, d := range named {
		for base := d.out.Name; owners[d.out.Name] != d; {
			lastNumber[base] = max(lastNumber[base], 1) + 1
			d.out.Name = validName(base, "-"+strconv.Itoa(lastNumber[base]))
			owners[d.out.Name] = cmp.Or(owners[d.out.Name], d)
		}
		if d.out.Name != d.name {
			d.warn(d.root, "it is named %s here, where each subscription needs a name of its own, of letters, digits, -, _ and dots", d.out.Name)
		}
	}
}

// assignBuses gives each draft its bus. Where several buses or brokers become one, a subscription sees events that its
// original never did, and so that is noted, once for each of them.
func assignBuses(drafts []*draft, chosen string) {
	// first has the first stream that was assigned to each bus.
	first := map[string]string{}
	noted := map[string]bool{}
	for _, d := range drafts {
		bus := cmp.Or(chosen, validName(d.bus, ""), resource.DefaultBus)
		if bus != resource.DefaultBus {
			d.out.Bus = bus
		}
		if d.replies {
			d.out.Reply.Bus = bus
		}
		if d.stream == "" || d.skipped || d.errors != nil || d.disabled && !d.options.Disabled {
			continue
		}
		first[bus] = cmp.Or(first[bus], d.stream)
		if d.stream != first[bus] && !noted[d.stream] {
			noted[d.stream] = true
			d.warn(d.root, "%s and %s both become the bus %s, so the subscriptions of each see the events of both; "+
				"to keep them apart, import each with a --bus of its own", first[bus], d.stream, bus)
		}
	}
}
