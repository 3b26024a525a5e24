package eventbus_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/eventbus/eventbus"

// layers lists every package. One may import only those on later lines.
var layers = [][]string{
	{"cmd/eventbus", "scripts/release", "internal/apptest"},
	{"internal/cli"},
	{"internal/app", "internal/client", "internal/input", "internal/terminal", "examples"},
	{"internal/api"},
	{"internal/bus", "internal/console", "."},
	{"internal/store", "internal/backlog"},
	{"pkg/subscription"},
	{"internal/resource", "internal/codec"},
	{"pkg/delivery", "pkg/dialects", "pkg/cesql", "internal/transform", "internal/document"},
	{"internal/filter/cesqlparse", "internal/filter/sql92", "internal/filter/filterindex", "internal/filter/filterlint"},
	{"internal/filter/sqlscan", "internal/transform/jq", "internal/transform/splice", "internal/webhook"},
	{"internal/filter/expr"},
	{"internal/eventpath", "internal/filter/decimal", "internal/filter/like"},
	{"pkg/event"},
	{"internal/jsonscan", "internal/suggest", "internal/textfile", "internal/timetext", "internal/millis", "internal/backoff"},
}

func layerOf(dir string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, dir) })
}

// eachSourceFile visits the product's Go files, but not tests, under root.
func eachSourceFile(t *testing.T, root string, visit func(dir string, file *ast.File)) {
	t.Helper()
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "bench" || name == "test" || strings.HasPrefix(entry.Name(), ".")):
			return filepath.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err == nil {
			visit(path.Dir(filepath.ToSlash(name)), file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestImportsPointDown(t *testing.T) {
	eachSourceFile(t, ".", func(dir string, file *ast.File) {
		if layerOf(dir) < 0 {
			t.Errorf("%s has no place in the layers", dir)
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if rest, ours := strings.CutPrefix(imported, module); ours && layerOf(path.Clean("./"+rest)) <= layerOf(dir) {
				t.Errorf("%s imports %s, which is not below it", dir, imported)
			}
			if strings.HasPrefix(imported, "github.com/nats-io/") && dir != "internal/store" {
				t.Errorf("%s imports %s, and only internal/store may speak to NATS", dir, imported)
			}
		}
	})
}
