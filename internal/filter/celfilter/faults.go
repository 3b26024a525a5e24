package celfilter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// A fault is an error of ours on its way through cel-go. It makes its message only when asked, since most are absorbed.
type fault interface {
	error
	kind() expr.FaultKind
}

type statedFault struct {
	of     expr.FaultKind
	reason string
}

func (f statedFault) Error() string        { return f.reason }
func (f statedFault) kind() expr.FaultKind { return f.of }

// fail returns a new error each time, because cel-go writes to those that it passes on.
func fail(kind expr.FaultKind, reason string) ref.Val {
	return types.WrapErr(statedFault{kind, reason})
}

type missingPath struct{ path eventpath.Path }

func (m missingPath) Error() string      { return expr.Shorten(m.path.String()) + " is missing" }
func (missingPath) kind() expr.FaultKind { return expr.MissingValue }

// A failedCall is a function that gave an error for its arguments.
type failedCall struct {
	function string
	args     []ref.Val
	cause    error
}

// isMismatch reports whether the function is not defined for the types of the arguments.
func (f *failedCall) isMismatch() bool {
	return f.cause == nil || strings.HasPrefix(f.cause.Error(), noSuchOverload)
}

func (f *failedCall) kind() expr.FaultKind {
	switch {
	case f.function == "value" && !f.isMismatch():
		return expr.MissingValue
	case !f.isMismatch():
		return expr.BadCall
	case slices.Contains(f.args, ref.Val(types.NullValue)):
		// Null is missing, as in every dialect, because producers send it for what they lack.
		return expr.MissingValue
	}
	return expr.BadCast
}

func (f *failedCall) Error() string {
	described := make([]string, len(f.args))
	for i, arg := range f.args {
		described[i] = describe(arg)
	}
	name, args := functionName(f.function), strings.Join(described, " and ")
	switch {
	case f.isMismatch():
		return fmt.Sprintf("%s cannot be applied to %s%s", name, args, f.remedy())
	case f.kind() == expr.MissingValue:
		return "value() is applied to an optional value that is missing"
	case strings.HasPrefix(f.cause.Error(), "type conversion error"):
		return fmt.Sprintf("%s cannot convert %s", name, args)
	}
	return fmt.Sprintf("%s fails on %s: %s", name, args, expr.Shorten(f.cause.Error()))
}

func (f *failedCall) remedy() string {
	has := func(t ref.Type) bool {
		return slices.ContainsFunc(f.args, func(v ref.Val) bool { return v.Type() == t })
	}
	switch isWhole := has(types.IntType) || has(types.UintType); {
	case f.function == operators.Modulo && has(types.DoubleType):
		return "; numbers in JSON are doubles, and % takes ints, so convert with int()"
	case isArithmetic(f.function) && has(types.DoubleType) && isWhole:
		return "; numbers in JSON are doubles, and arithmetic does not mix types, so write 1.0 for 1, or convert with int() or double()"
	case has(types.StringType) && (isWhole || has(types.DoubleType)) && isOperator(f.function):
		return "; to read a string as a number, convert it with double()"
	case has(types.StringType) && has(types.TimestampType):
		return "; to read a string as a time, convert it with timestamp()"
	}
	return ""
}

func isArithmetic(function string) bool {
	switch function {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
		return true
	}
	return false
}

func isOperator(function string) bool {
	return strings.Contains(function, "_") || function == operators.In
}

// functionName returns a function or an operator as it is written.
func functionName(function string) string {
	switch {
	case function == "math.@min":
		return "math.least()"
	case function == "math.@max":
		return "math.greatest()"
	case isOperator(function):
		return strings.NewReplacer("_", "", "@", "").Replace(function)
	}
	return function + "()"
}

// describe returns a value for a message.
func describe(v ref.Val) string {
	switch v := v.(type) {
	case types.Null:
		return "null"
	case types.String:
		return "the string " + strconv.Quote(expr.Shorten(string(v)))
	case types.Bool, types.Int, types.Uint, types.Double:
		return fmt.Sprintf("the %s %v", v.Type().TypeName(), v.Value())
	}
	return withArticle(v.Type().TypeName())
}

var typeNames = strings.NewReplacer(
	"google.protobuf.Timestamp", "timestamp", "google.protobuf.Duration", "duration", "optional_type", "optional",
	"null_type", "null", "net.IP", "ip", "net.CIDR", "cidr")

func withArticle(typeName string) string {
	switch name := typeNames.Replace(typeName); {
	case name == "null" || name == "bytes":
		return name
	case name[0] == 'i' || name[0] == 'o':
		return "an " + name
	default:
		return "a " + name
	}
}

// cel-go tells these errors apart only by their text.
const (
	noSuchOverload = "no such overload"
	noSuchKey      = "no such key: "
	noSuchIndex    = "index out of bounds: "
)

// outcomeOf turns the value of a term into its verdict or its fault.
func outcomeOf(result ref.Val) expr.Outcome {
	switch result := result.(type) {
	case types.Bool:
		return expr.Outcome{Holds: bool(result)}
	case types.Null:
		return expr.Outcome{Fault: expr.MissingValue, Reason: "the result is null, not a Boolean"}
	case *types.Err:
		f, ours := errors.AsType[fault](result.Unwrap())
		if !ours {
			f = reword(result.Error())
		}
		return expr.Outcome{Fault: f.kind(), Reason: f.Error()}
	}
	return expr.Outcome{Fault: expr.BadCast, Reason: "the result is " + describe(result) + ", not a Boolean"}
}

// reword explains the errors that cel-go gives outside of calls.
func reword(message string) statedFault {
	if key, ok := strings.CutPrefix(message, noSuchKey); ok {
		return statedFault{expr.MissingValue, "the key " + strconv.Quote(expr.Shorten(key)) + " is missing"}
	}
	if index, ok := strings.CutPrefix(message, noSuchIndex); ok {
		return statedFault{expr.MissingValue, "element " + index + " is missing"}
	}
	const loopNeeds = "exists, all, map and filter need a list or a map"
	switch isRange := strings.HasSuffix(message, "expected iterable type") || strings.HasPrefix(message, "unsupported comprehension range"); {
	case isRange && strings.Contains(message, "types.Null"):
		return statedFault{expr.MissingValue, loopNeeds + ", and the value is null"}
	case isRange:
		return statedFault{expr.BadCast, loopNeeds + ", and the value is neither"}
	case message == noSuchOverload:
		return statedFault{expr.BadCast, "a condition within the term is not a Boolean"}
	case strings.HasPrefix(message, "unsupported index"):
		return statedFault{expr.BadCast, "a list has no keys, and takes only a whole number as an index"}
	case strings.HasPrefix(message, "invalid qualifier type"):
		return statedFault{expr.BadCast, "a key or an index must be a string, a number or a Boolean"}
	}
	return statedFault{expr.BadCall, expr.Shorten(message)}
}
