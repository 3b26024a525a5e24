package celfilter

import (
	"slices"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/eventbus/eventbus/internal/eventpath"
)

// A step is a node of a program. Those in this file take the place of cel-go's, or wrap them, so that work is counted.
type step = interpreter.InterpretableV2

// stepID is the ID of the expression that a step was planned from.
type stepID int64

func (id stepID) ID() int64 { return int64(id) }

// A read gives the value at a path, or all the attributes if it has none.
type read struct {
	stepID
	path      eventpath.Path
	isSubject bool
}

func (s *read) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, s.Exec)
}

func (s *read) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	var v ref.Val
	switch r := runOf(frame); {
	case s.isSubject:
		v = r.valueOfSubject(s.path)
	case s.path == eventpath.Path{}:
		v = r.allAttributes()
	default:
		v = r.valueAt(s.path)
	}
	if v == nil {
		return types.WrapErr(missingPath{s.path})
	}
	return v
}

// A call evaluates its arguments, counts what a function will take for them, and calls it.
type call struct {
	stepID
	function string
	args     []step
	cost     *cost
	binding  *functions.Overload
}

func (s *call) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, s.Exec)
}

func (s *call) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	r := runOf(frame)
	first, computed := len(r.arguments), r.computed
	for _, arg := range s.args {
		v := arg.Exec(frame)
		if types.IsError(v) {
			r.arguments = r.arguments[:first]
			return v
		}
		r.arguments = append(r.arguments, v)
	}
	result := s.apply(r, r.arguments[first:])
	clear(r.arguments[first:])
	r.arguments = r.arguments[:first]
	r.release(computed, result)
	return result
}

func (s *call) apply(r *run, args []ref.Val) ref.Val {
	length := textBytes(args...)
	r.spend(nodeWork + s.cost.work + length/comparedBytes + length*s.cost.byteWork)
	if length > 0 && s.cost.byteMemory > 0 {
		r.allocate(length * s.cost.byteMemory)
	}
	if s.cost.count != nil {
		s.cost.count(r, args)
	}
	if s.cost.instead != nil {
		if result := s.cost.instead(r, args); result != nil {
			return result
		}
	}
	var cause error
	switch result := s.dispatch(args).(type) {
	case nil:
	case *types.Err:
		cause = result.Unwrap()
	default:
		return result
	}
	r.spend(errorWork)
	return types.WrapErr(&failedCall{s.function, slices.Clone(args), cause})
}

// dispatch calls cel-go's function, and gives nil if that does not take such arguments.
func (s *call) dispatch(args []ref.Val) ref.Val {
	switch b := s.binding; {
	case b.OperandTrait != 0 && !args[0].Type().HasTrait(b.OperandTrait):
		// Strings and times have some of their functions as methods.
		if receiver, ok := args[0].(traits.Receiver); ok {
			return receiver.Receive(s.function, b.Operator, args[1:])
		}
		return nil
	case len(args) == 1 && b.Unary != nil:
		return b.Unary(args[0])
	case len(args) == 2 && b.Binary != nil:
		return b.Binary(args[0], args[1])
	default:
		return b.Function(args...)
	}
}

// An alternative is the function or, or orValue, whose second argument is evaluated only if the first has no value.
type alternative struct {
	stepID
	function      string
	first, second step
}

func (s *alternative) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, s.Exec)
}

func (s *alternative) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	v := s.first.Exec(frame)
	switch optional, isOptional := v.(*types.Optional); {
	case types.IsError(v):
		return v
	case !isOptional:
		return types.WrapErr(&failedCall{function: s.function, args: []ref.Val{v}})
	case !optional.HasValue():
		return s.second.Exec(frame)
	case s.function == "orValue":
		return optional.GetValue()
	}
	return v
}

// A body is a whole term or one round of a loop. It counts the nodes within it that do not count for themselves.
type body struct {
	step
	work int
}

func (s *body) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, s.Exec)
}

func (s *body) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	r := runOf(frame)
	r.spend(s.work)
	computed := r.computed
	result := s.step.Exec(frame)
	r.release(computed, result)
	return result
}

// A container is a list or a map that an expression writes out.
type container struct {
	step
	work, bytes int
}

func (s *container) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, s.Exec)
}

func (s *container) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	r := runOf(frame)
	r.spend(s.work)
	r.allocate(s.bytes)
	result := s.step.Exec(frame)
	if m, isMap := result.(traits.Mapper); isMap {
		return sortKeys(m)
	}
	return result
}
