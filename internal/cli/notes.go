package cli

import (
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/dialects"
)

func (p *program) note(format string, args ...any) {
	p.notes.Line("%s", terminal.Dim.Of(terminal.Format(format, args...)))
}

func (p *program) warn(format string, args ...any) {
	p.notes.Line("%s %s", terminal.Yellow.Of("warning:"), terminal.Format(format, args...))
}

func (p *program) hint(format string, args ...any) {
	p.notes.Line("%s %s", terminal.Cyan.Of("hint:"), terminal.Format(format, args...))
}

// printDefinitionWarnings prints what is legal in a definition, but probably not meant.
func (p *program) printDefinitionWarnings(h heading) {
	p.printWarnings(h.origin, h.warnings)
	// Only Vanus's settings are warned about in config.
	if slices.ContainsFunc(h.warnings, func(w dialects.Warning) bool { return strings.HasPrefix(w.Pointer, "/config/") }) {
		p.hint("`eventbus import` converts a Vanus subscription, with its config")
	}
}

func (p *program) printWarnings(origin input.Value, warnings []dialects.Warning) {
	for _, w := range warnings {
		p.printFault(terminal.Yellow.Of("warning:"), origin.At(w.Pointer, w.Column, w.Detail))
	}
}

// printBusWarnings prints the warnings in an answer of the bus, for settings that come from no file.
func (p *program) printBusWarnings(warnings []resource.Fault) {
	for _, w := range warnings {
		p.warn("%s", w.Detail)
	}
}

func asWarnings(faults []resource.Fault) []dialects.Warning {
	var warnings []dialects.Warning
	for _, f := range faults {
		warnings = append(warnings, dialects.Warning{Pointer: f.Pointer, Column: f.Column, Detail: f.Detail})
	}
	return warnings
}
