package eventbus_test

import (
	"flag"
	"go/ast"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var updateSurface = flag.Bool("update", false, "add new exported names to "+surfaceFile)

const surfaceFile = "pkg/exported.txt"

// TestExportedSurface holds the packages that others can import to the list of what has been promised.
// -update only ever adds to the list: taking a line out is a break, and has to be done by hand.
func TestExportedSurface(t *testing.T) {
	var exported []string
	eachSourceFile(t, ".", func(dir string, file *ast.File) {
		if !strings.HasPrefix(dir, "internal/") && file.Name.Name != "main" {
			for _, line := range slices.Concat(surfaceOf(file), surfaceBehindAliases(t, file)) {
				exported = append(exported, dir+": "+line)
			}
		}
	})
	text, err := os.ReadFile(surfaceFile)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("promised, and gone or changed: %s", line)
		}
	}
	for _, line := range exported {
		if !slices.Contains(promised, line) {
			if promised = append(promised, line); !*updateSurface {
				t.Errorf("exported, and not listed (if that is meant, run go test . -update): %s", line)
			}
		}
	}
	if slices.Sort(promised); *updateSurface {
		if err := os.WriteFile(surfaceFile, []byte(strings.Join(promised, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func surfaceOf(file *ast.File) (lines []string) {
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			lines = append(lines, functionSurface(d)...)
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				lines = append(lines, specSurface(d.Tok.String(), spec)...)
			}
		}
	}
	return lines
}

// surfaceBehindAliases describes each type that a file exports as an alias of an internal one. Callers see that type and
// its methods as if they were declared here, under the alias's name.
func surfaceBehindAliases(t *testing.T, file *ast.File) (lines []string) {
	for node := range ast.Preorder(file) {
		alias, ok := node.(*ast.TypeSpec)
		if !ok || !alias.Assign.IsValid() || !alias.Name.IsExported() {
			continue
		}
		internal, name, _ := strings.Cut(types.ExprString(alias.Type), ".")
		about := regexp.MustCompile(`^(type |field |func \(\*?)` + name + `\b`)
		eachSourceFile(t, "internal/"+internal, func(_ string, file *ast.File) {
			for _, line := range surfaceOf(file) {
				if about.MatchString(line) {
					lines = append(lines, about.ReplaceAllString(line, "${1}"+alias.Name.Name))
				}
			}
		})
	}
	return lines
}

func functionSurface(d *ast.FuncDecl) []string {
	receiver := typeList(d.Recv)
	if !d.Name.IsExported() || d.Recv != nil && !ast.IsExported(strings.TrimLeft(receiver, "(*")) {
		return nil
	}
	return []string{strings.Join(strings.Fields("func "+receiver+" "+d.Name.Name+typeList(d.Type.Params)+" "+typeList(d.Type.Results)), " ")}
}

// typeList leaves out the names of parameters, which may change.
func typeList(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var list []string
	for _, field := range fields.List {
		list = append(list, slices.Repeat([]string{types.ExprString(field.Type)}, max(len(field.Names), 1))...)
	}
	return "(" + strings.Join(list, ", ") + ")"
}

func specSurface(keyword string, spec ast.Spec) (lines []string) {
	switch s := spec.(type) {
	case *ast.ValueSpec:
		for _, name := range s.Names {
			if name.IsExported() {
				lines = append(lines, keyword+" "+name.Name)
			}
		}
	case *ast.TypeSpec:
		if !s.Name.IsExported() || s.Assign.IsValid() {
			return nil
		}
		structure, ok := s.Type.(*ast.StructType)
		if !ok {
			return []string{"type " + s.Name.Name + " " + types.ExprString(s.Type)}
		}
		lines = []string{"type " + s.Name.Name + " struct"}
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				if line := "field " + s.Name.Name + "." + name.Name + " " + types.ExprString(field.Type); name.IsExported() && field.Tag != nil {
					lines = append(lines, line+" "+field.Tag.Value)
				} else if name.IsExported() {
					lines = append(lines, line)
				}
			}
		}
	}
	return lines
}
