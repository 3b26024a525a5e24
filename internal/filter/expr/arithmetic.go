package expr

import "github.com/eventbus/eventbus/internal/filter/decimal"

const overflow = "the result does not fit a 32-bit Integer; write an operand as a Number, such as 1.0"

// calculate applies n's operator. Negation is subtraction from zero.
func (c *Context) calculate(n *Node, left, right Value) Value {
	if right.Kind == failed || !c.spendOn(left.Text) || !c.spendOn(right.Text) {
		return Value{Kind: failed}
	}
	op := "-+-*/%"[n.Op-Negate]
	left, right = left.widened(), right.widened()
	if left.Kind == Number || right.Kind == Number {
		x, y, ok := c.numbers(n, left, right)
		if !ok || !c.Meter.Spend(decimalWork) {
			return Value{Kind: failed}
		}
		text, err := decimal.Calculate(op, x, y)
		if err != nil {
			return c.fail(n, BadMath, err.Error())
		}
		return Value{Kind: Number, Text: text}
	}
	x, y, ok := c.integers(n, left, right)
	if !ok {
		return Value{Kind: failed}
	}
	var result int64
	switch {
	case op == '+':
		result = x + y
	case op == '-':
		result = x - y
	case op == '*':
		result = x * y
	case y == 0:
		return c.fail(n, BadMath, decimal.ErrDivisionByZero.Error())
	case op == '/':
		result = x / y
	default:
		result = x % y
	}
	v, ok := wholeResult(result, left.dataText || right.dataText)
	if !ok {
		return c.fail(n, BadMath, overflow)
	}
	return v
}

func (c *Context) integers(n *Node, left, right Value) (x, y int64, ok bool) {
	a, okA := left.asInteger()
	b, okB := right.asInteger()
	return int64(a), int64(b), c.bothCast(n, Integer, left, right, okA, okB)
}

func (c *Context) numbers(n *Node, left, right Value) (x, y decimal.Number, ok bool) {
	x, okX := left.AsNumber()
	y, okY := right.AsNumber()
	return x, y, c.bothCast(n, Number, left, right, okX, okY)
}

func (c *Context) bothCast(n *Node, want Kind, left, right Value, okLeft, okRight bool) bool {
	switch {
	case !okLeft:
		c.failCast(n, left, want)
	case !okRight:
		c.failCast(n, right, want)
	}
	return okLeft && okRight
}
