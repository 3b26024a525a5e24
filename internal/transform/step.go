package transform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/transform/splice"
	"github.com/eventbus/eventbus/pkg/event"
)

// stepCost is the work counted for starting a step, so that many steps on tiny elements add up.
const stepCost = 256

// A step is a command with its arguments.
type step struct {
	pointer  string
	optional bool
	command  *command
	bindings []binding
	// nested has the steps within an array_foreach.
	nested []step
	// template is set for render_array.
	template *template
}

// A binding is an argument as it was written.
type binding struct {
	*parameter
	operand
	pointer  string
	constant argument
}

func (c *compiler) pipeline(array string) ([]step, error) {
	if array == "" {
		return nil, nil
	}
	if array[0] != '[' {
		return nil, refuse("/pipeline", `pipeline is an array such as [{"command": ["delete", "$.data.a"]}], and this is %s`, jsonscan.Describe(array))
	}
	var steps []step
	for object := range jsonscan.Elements(array) {
		s, err := c.step("/pipeline/"+strconv.Itoa(len(steps)), object)
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func (c *compiler) step(pointer, object string) (step, error) {
	parts, err := fields(pointer, object, "a step", "command", "optional")
	if err != nil {
		return step{}, err
	}
	optional := parts["optional"]
	if optional != "" && optional != "true" && optional != "false" {
		return step{}, refuse(pointer+"/optional", "optional is true or false, without quotes")
	}
	s, err := c.command(pointer+"/command", parts["command"])
	s.pointer, s.optional = pointer, optional == "true"
	return s, err
}

func (c *compiler) command(pointer, array string) (step, error) {
	c.steps++
	if c.steps > maxSteps {
		return step{}, refuse(pointer, "there are more than %d steps; use a template or jq for so many changes", maxSteps)
	}
	words := slices.Collect(jsonscan.Elements(array))
	if len(words) == 0 || words[0][0] != '"' {
		return step{}, refuse(pointer, `a command is an array of its name and its arguments, such as ["delete", "$.data.a"]`)
	}
	cmd, err := findCommand(jsonscan.Unquote(words[0]))
	if err != nil {
		return step{}, locate(err, pointer+"/0", 0)
	}
	if err := cmd.checkCount(len(words) - 1); err != nil {
		return step{}, locate(err, pointer, 0)
	}
	s := step{command: cmd}
	for i, word := range words[1:] {
		b := binding{parameter: &cmd.parameters[min(i, len(cmd.parameters)-1)], pointer: pointer + "/" + strconv.Itoa(i+1)}
		if err := c.bind(&b, word); err != nil {
			return step{}, locate(err, b.pointer, 0)
		}
		c.noteArgument(cmd, &b, word)
		s.bindings = append(s.bindings, b)
	}
	if cmd.prepare != nil {
		err = cmd.prepare(c, &s)
	}
	return s, err
}

func (c *compiler) bind(b *binding, word string) (err error) {
	if b.name == regexPattern.name {
		if err := c.countPattern(textOf(word)); err != nil {
			return err
		}
	}
	if b.role == literal {
		b.operand = operand{written: word}
	} else if b.operand, err = c.operand(word); err != nil {
		return err
	}
	switch {
	case b.role.takesPath() && b.form != pathForm:
		example := "$.data.name"
		if text := textOf(word); strings.HasPrefix(text, "data.") {
			example = "$." + text
		}
		return fmt.Errorf("%s must be a path, such as %.80q", b.name, example)
	case b.form == constantForm:
		if b.constant, err = b.argument(b.written); err != nil {
			return fmt.Errorf("%s %w", b.name, err)
		}
	}
	return nil
}

// addReach adds the paths in the data that the step needs. Those of a nested step lie within its array.
func (s *step) addReach(reach *splice.Tree, outermost bool) {
	for _, b := range s.bindings {
		switch name, _ := b.path.Attribute(); {
		case name == "datacontenttype" && b.role.takesPath():
			reach.Add(nil, 0) // A new content type is checked against all of the data.
		case outermost && b.inData() && b.role == siblings:
			reach.Add(b.path.Steps()[:len(b.path.Steps())-1], 0)
		case outermost && b.inData():
			reach.Add(b.path.Steps(), 0)
		}
	}
	for i := range s.nested {
		s.nested[i].addReach(reach, false)
	}
}

// run applies the step, or, if it is optional and fails, nothing.
func (s *step) run(d *draft) error {
	before := d.content
	err := d.spend(stepCost)
	if err == nil {
		err = s.execute(d)
	}
	if err == nil && d.size() > event.MaxSize {
		err = errTooLarge
	}
	switch {
	case err == nil:
		return d.halt
	case s.optional && d.halt == nil:
		d.content = before
		return nil
	}
	return fmt.Errorf("%s: %w", s.command.name, err)
}

func (s *step) execute(d *draft) error {
	arguments, err := s.arguments(d)
	if err != nil {
		return err
	}
	if s.command.run != nil {
		return s.command.run(d, s, arguments)
	}
	i := slices.IndexFunc(s.bindings, func(b binding) bool { return b.role.getsResult() })
	b := &s.bindings[i]
	if b.role != edited {
		result, err := s.command.compute(d, arguments)
		if err != nil {
			return err
		}
		return b.write(d, result)
	}
	return d.edit(b.path, func(old string) (string, error) {
		if present(old) == "" {
			return old, b.absent(d)
		}
		if arguments[i], err = b.converted(d, old); err != nil {
			return "", err
		}
		return s.command.compute(d, arguments)
	})
}

// arguments evaluates those that the command reads, and leaves the places of the others empty.
func (s *step) arguments(d *draft) ([]argument, error) {
	arguments := make([]argument, max(len(s.bindings), len(s.command.parameters)))
	held := 0
	for i := range s.bindings {
		b := &s.bindings[i]
		if !b.role.isEvaluated() {
			continue
		}
		value, err := b.value(d)
		switch {
		case err != nil:
		case b.form == constantForm:
			arguments[i] = b.constant
		case value != "":
			arguments[i], err = b.converted(d, value)
		case b.role != lenient && b.role != probed:
			err = b.missing(d)
		}
		held += len(value)
		if held > maxHeld {
			err = errHeld
		}
		if err != nil {
			return nil, err
		}
	}
	return arguments, nil
}

func (b *binding) converted(d *draft, value string) (argument, error) {
	a, err := b.argument(value)
	if err != nil {
		return a, fmt.Errorf("%s %w", b.written, err)
	}
	return a, d.spend(stepCost)
}

// write puts a command's result at the binding's path.
func (b *binding) write(d *draft, result string) error {
	return d.edit(b.path, func(old string) (string, error) {
		if b.role == fresh && present(old) != "" {
			return "", fmt.Errorf("%s already has a value; delete it first, or use replace", b.written)
		}
		return result, nil
	})
}
