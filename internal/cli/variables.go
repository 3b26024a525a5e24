package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// These keys of a flag's annotations give its variable, and say that its value came from there.
const (
	variableKey     = "variable"
	fromVariableKey = "from-variable"
)

// withVariables lets an EVENTBUS_* variable stand in for each of the named flags. It is read when the
// command runs and never becomes the flag's default, so help cannot show a secret.
func withVariables(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		variable := "EVENTBUS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		f := flags.Lookup(name)
		f.Annotations = map[string][]string{variableKey: {variable}}
		f.Usage += " [" + variable + "]"
	}
}

// readVariables sets each flag that was left out from its variable, unless that is empty.
func (p *program) readVariables(cmd *cobra.Command) error {
	var errs []error
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		for _, variable := range f.Annotations[variableKey] {
			if value := p.Getenv(variable); value != "" && !f.Changed {
				f.Changed, f.Annotations[fromVariableKey] = true, []string{variable}
				if err := f.Value.Set(value); err != nil {
					errs = append(errs, misuse("%s: %w", variable, err))
				}
			}
		}
	})
	return errors.Join(errs...)
}

// spelling names a flag as the user gave it: by its variable, if that is where its value is from.
func spelling(flags *pflag.FlagSet, name string) string {
	if from := flags.Lookup(name).Annotations[fromVariableKey]; from != nil {
		return from[0]
	}
	return "--" + name
}
