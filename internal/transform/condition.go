package transform

import (
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
)

// choose gives one of the last two arguments. Only the one that is chosen needs a value.
func choose(holds bool, a []argument) (string, error) {
	name, chosen := ifFalse.name, a[len(a)-1]
	if holds {
		name, chosen = ifTrue.name, a[len(a)-2]
	}
	if chosen.value == "" {
		return "", fmt.Errorf("the value for %q is missing or null", name)
	}
	return chosen.value, nil
}

func ifMissing(_ *draft, a []argument) (string, error) { return choose(a[0].text == "", a) }

func ifContains(_ *draft, a []argument) (string, error) {
	return choose(strings.Contains(a[0].text, a[1].text), a)
}

func orders(operator string) bool { return operator != "==" && operator != "!=" }

func checkComparable(_ *compiler, s *step) error {
	if operator := &s.bindings[2]; operator.form != constantForm || !orders(operator.constant.text) {
		return nil
	}
	for _, b := range []binding{s.bindings[1], s.bindings[3]} {
		if b.form != constantForm {
			continue
		}
		if err := asNumber(&b.constant); err != nil {
			return refuse(b.pointer, "%s %v", b.name, err)
		}
	}
	return nil
}

func ifCompares(_ *draft, a []argument) (string, error) {
	left, operator, right := &a[1], a[2].text, &a[3]
	isNumber := func(a *argument) bool { return eventpath.FromJSON(a.value).Kind == eventpath.Number }
	order := strings.Compare(left.text, right.text)
	if orders(operator) || isNumber(left) && isNumber(right) {
		for _, side := range []*argument{left, right} {
			if err := asNumber(side); err != nil {
				return "", fmt.Errorf("each side of %s %w", operator, err)
			}
		}
		order = left.number.Cmp(right.number)
	}
	return choose(satisfies(order, operator), a)
}

// satisfies reports whether the sign of a comparison is one that the operator asks for.
func satisfies(order int, operator string) bool {
	switch operator {
	case "==":
		return order == 0
	case "!=":
		return order != 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	default: // ">="
		return order >= 0
	}
}
