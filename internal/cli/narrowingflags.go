package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/tenant"
)

// flagSyntax matches what becomes the value of --tenant $NAME if the variable is not set: the flag after it.
var flagSyntax = regexp.MustCompile(`^(--|-[a-zA-Z]$)`)

// checkGiven refuses what a variable of the shell leaves when it is not set. The flags here narrow something, so to pass
// over such a value would give a token or a list more than was meant.
func checkGiven(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("the value is empty; is a variable of the shell not set?")
	case flagSyntax.MatchString(text):
		return errors.New("that is a flag, so the value is missing; is a variable of the shell not set?")
	}
	return nil
}

// A nameList is a flag that may be repeated, or hold several names between commas. None may be empty.
type nameList []string

func (n *nameList) String() string { return strings.Join(*n, ",") }

func (n *nameList) Type() string { return "names" }

func (n *nameList) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		if err := checkGiven(name); err != nil {
			return err
		}
		*n = append(*n, strings.TrimSpace(name))
	}
	return nil
}

// A singleValue is a flag that takes one text, which may not be empty.
type singleValue string

func (v *singleValue) String() string { return string(*v) }

func (v *singleValue) Type() string { return "text" }

func (v *singleValue) Set(text string) error {
	if err := checkGiven(text); err != nil {
		return err
	}
	if *v != "" && string(*v) != text {
		return fmt.Errorf("it takes one value, and has %q already", *v)
	}
	*v = singleValue(text)
	return nil
}

// A tenantValue is a singleValue that names a tenant.
type tenantValue struct{ *singleValue }

func (v tenantValue) Set(text string) error {
	if err := v.singleValue.Set(text); err != nil {
		return err
	}
	return tenant.CheckName(text)
}

// addTenantFlag adds --tenant. It has no variable, which would narrow or redirect commands unseen.
func (p *program) addTenantFlag(cmd *cobra.Command, name *string, usage string) {
	cmd.Flags().Var(tenantValue{(*singleValue)(name)}, "tenant", usage)
	completeFlag(cmd, "tenant", p.live(tenantNames))
}
