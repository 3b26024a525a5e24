package typecatalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/eventtype"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
)

const (
	maxFilterWarnings = 10
	// comparePatience bounds the comparison of one filter with the schemas, which may be thousands.
	comparePatience = 2 * time.Second
)

// Declares reports whether the bus has any declared type, without which FilterWarnings finds nothing.
func (b *Bus) Declares() bool { return len(b.declarations()) > 0 }

// FilterWarnings names the paths that a subscription's filter reads, and that the schemas of all its types rule out.
func (b *Bus) FilterWarnings(ctx context.Context, filter *dialects.Filter) []dialects.Warning {
	ctx, cancel := context.WithTimeout(fair.WithOwner(ctx, b.owner(ctx)), comparePatience)
	defer cancel()
	warnings, err := b.compare(ctx, filter)
	if err != nil {
		warnings = append(warnings, dialects.Warning{
			Pointer: "/filters", Detail: fmt.Sprintf("the filter could not be compared with the schemas of its types within %v", comparePatience),
		})
	}
	return warnings
}

// compare fails only once ctx has ended.
func (b *Bus) compare(ctx context.Context, filter *dialects.Filter) (warnings []dialects.Warning, err error) {
	reads, declared := filter.Reads(), b.declarations()
	if len(reads) == 0 {
		return nil, nil
	}
	types, err := filter.SelectedTypes(ctx, slices.Collect(maps.Keys(declared)))
	if err != nil || len(types) == 0 {
		return nil, err
	}
	schemas := make([]*eventtype.Schema, len(types))
	for i, name := range types {
		if d := declared[name]; d != nil && ctx.Err() == nil {
			schemas[i] = d.schema()
		}
		if schemas[i] == nil {
			return nil, ctx.Err()
		}
	}
	for _, read := range reads {
		var ruledOut bool
		var meant string
		if err := cpu.Run(ctx, func(meter *cpu.Meter) { ruledOut, meant = allRuleOut(schemas, read, meter) }); err != nil {
			return warnings, err
		}
		if ruledOut {
			warnings = append(warnings, dialects.Warning{Pointer: "/filters" + read.Pointer, Column: read.Column, Detail: describe(types, read.Path, meant)})
		}
		if len(warnings) == maxFilterWarnings {
			break
		}
	}
	return warnings, nil
}

func allRuleOut(schemas []*eventtype.Schema, read dialects.Read, meter *cpu.Meter) (ruledOut bool, meant string) {
	path, err := eventpath.Parse(read.Path)
	if err != nil {
		return false, "" // Only a path that is longer or deeper than the other dialects allow, and nothing is said of that.
	}
	if read.InPattern {
		path = path.Flattened()
	}
	for _, schema := range schemas {
		ruledOut, near := schema.RulesOut(path, meter)
		if !ruledOut {
			return false, ""
		}
		meant = cmp.Or(meant, near)
	}
	return true, meant
}

func describe(types []string, path, meant string) string {
	detail := fmt.Sprintf("the schema of the type %q rules out %s", types[0], resource.Clip(path))
	if len(types) > 1 {
		detail = fmt.Sprintf("the schemas of all %d declared types that this selects, such as %q, rule out %s", len(types), types[0], resource.Clip(path))
	}
	if meant != "" {
		return fmt.Sprintf("%s; did you mean the key %.100q?", detail, meant)
	}
	return detail + "; correct the path, or the schema"
}
