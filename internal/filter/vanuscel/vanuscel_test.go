package vanuscel

import (
	"strings"
	"testing"
)

func TestTranslate(t *testing.T) {
	for _, c := range []struct{ source, want string }{
		{`$key.(string) == 'v'`, `data.key == 'v'`},
		{`$a.b.(string) == "v" && $n.(int64) % 2 == 1`, `data.a.b == "v" && int(data.n) % 2 == 1`},
		{`10u == $n.(uint64) && $x.(double) > 0.5 && !$ok.(bool)`, `10u == uint(data.n) && double(data.x) > 0.5 && !bool(data.ok)`},

		// Vanus gives numbers and Booleans a text, and an object fails under a negation too.
		{`$code.(string) == '7'`, `data.code in ['7', 7]`},
		{`$code.(string) == '7.5'`, `string(data.code) == '7.5'`},
		{`$ok.(string) == 'true'`, `string(data.ok) == 'true'`},
		{`$key.(string) != 'v'`, `string(data.key) != 'v'`},
		{`!($key.(string) == 'v')`, `!(string(data.key) == 'v')`},
		{`'n' + $key.(string) == 'n1'`, `'n' + string(data.key) == 'n1'`},
		{`$key.(string).startsWith('v')`, `string(data.key).startsWith('v')`},

		{`$a-b.in.0.é.(bool)`, `bool(data["a-b"]["in"]["0"]["é"])`},
		{`$items[0]['a.b'].(bool)`, `bool(data.items[0]['a.b'])`},
		{`$items[-1].ok.(bool)`, `bool(data.items[size(data.items) - 1].ok)`},

		{`$a.(string) == 'x' || $n.(int64) > 1 || $a.(string) == 'y'`,
			`size([string(data.a), int(data.n)]) == 2 && (data.a == 'x' || int(data.n) > 1 || data.a == 'y')`},
		{`!($a.(bool) && $b.(bool))`, `size([bool(data.a), bool(data.b)]) == 2 && (!(bool(data.a) && bool(data.b)))`},
		{`$a.(bool) ? true : $b.(bool) // why`, "size([bool(data.a), bool(data.b)]) == 2 && (bool(data.a) ? true : bool(data.b) // why\n)"},

		{`$a.(string) == '$b.(string) || \' $c.(bool)'`, `string(data.a) == '$b.(string) || \' $c.(bool)'`},
		{`r'\' == $a.(string)`, `r'\' == string(data.a)`},
		{`"""a"$b.(bool)""" == $a.(string)`, `"""a"$b.(bool)""" == string(data.a)`},
	} {
		if got, _, found := Translate(c.source); got != c.want || !found {
			t.Errorf("%s\n got %s (found: %v)\nwant %s", c.source, got, found, c.want)
		}
	}
}

func TestTheOffsetIsThatOfTheFirstVariable(t *testing.T) {
	if _, offset, _ := Translate(`'é$x.(bool)' == $a.(string) || $b.(bool)`); offset != 17 {
		t.Errorf("got byte %d, want 17", offset)
	}
}

func TestOtherTextIsLeftAlone(t *testing.T) {
	for _, source := range []string{
		``, `data.a == 'x' || true`, `subject.matches('^a$') && data.b == "$key.(string)"`, `true // $a.(bool)`,
		`$key`, `$a.(float) > 1.0`, `$a[*].b.(bool)`, `$a[-1][-1].(bool)`,
	} {
		if got, _, found := Translate(source); got != source || found {
			t.Errorf("%s became %s (found: %v)", source, got, found)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add(`$a.b[-1]['c'].(string) == 'v' || r"\" == $n.(int64) // $`)
	f.Add(`!($a.(bool) && '''$b.(bool)''' == "")`)
	f.Fuzz(func(t *testing.T, source string) {
		cel, offset, found := Translate(source)
		switch {
		case !found && cel != source:
			t.Errorf("no variable was found, and the text became %q", cel)
		case found && (source[offset] != '$' || !strings.Contains(cel, source[:offset])):
			t.Errorf("the first variable is not at byte %d of %q", offset, cel)
		case len(cel) > 20*len(source):
			t.Errorf("%d bytes became %d", len(source), len(cel))
		}
	})
}
