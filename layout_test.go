package eventbus_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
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
	{"internal/importer"},
	{"internal/app", "pkg/client", "internal/input", "internal/terminal", "examples"},
	{"internal/api", "internal/check"},
	{"internal/bus", "internal/diagnosis", "internal/console", "."},
	{"internal/bus/pull", "internal/bus/intake", "internal/bus/typecatalog", "internal/bus/tokens", "internal/backup"},
	{"internal/bus/shard", "internal/bus/cluster"},
	{"internal/bus/dispatch", "internal/bus/deadletters"},
	{"internal/bus/catalog", "internal/bus/eventlog", "internal/bus/search", "internal/bus/sysevents"},
	{"internal/bus/dedup"},
	{"internal/bus/refusal", "internal/bus/background", "internal/bus/limitlog"},
	{"internal/store", "pkg/subscription", "internal/natssink", "internal/natssource"},
	{"internal/natsconn", "internal/access", "internal/source", "internal/eventtype"},
	{"internal/natssubject", "internal/computed"},
	{"internal/strictjson"},
	{"internal/bus/lane"},
	{"internal/backlog", "internal/backupfile"},
	{"internal/resource", "internal/codec"},
	{"pkg/delivery", "pkg/dialects", "pkg/cesql", "internal/transform", "internal/document"},
	{"internal/filter/cesqlparse", "internal/filter/sql92", "internal/filter/pattern", "internal/filter/celfilter", "internal/filter/filterindex", "internal/filter/filterlint"},
	{"internal/filter/sqlscan", "internal/transform/jq", "internal/transform/splice", "internal/webhook"},
	{"internal/filter/expr"},
	{"internal/eventpath", "internal/filter/decimal", "internal/filter/like", "internal/filter/fold", "internal/filter/vanuscel", "internal/filter/regex", "internal/deliverat"},
	{"internal/tenant"},
	{"pkg/event", "internal/keyring"},
	{"internal/jsonscan", "internal/suggest", "internal/textfile", "internal/percent", "internal/timetext", "internal/timezone", "internal/millis", "internal/backoff", "internal/naming"},
	{"internal/cpu"},
	{"internal/fair", "internal/damage", "internal/quota"},
}

var natsSpeakers = []string{"internal/store", "internal/natsconn", "internal/natssink", "internal/natssource"}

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
			if strings.HasPrefix(imported, "github.com/nats-io/") && !slices.Contains(natsSpeakers, dir) {
				t.Errorf("%s imports %s, and only %v may speak to NATS", dir, imported, natsSpeakers)
			}
		}
	})
}

// pure lists the packages that the simulation has to be able to repeat, and all that they may import. None of that has
// a clock, a lock or a source of randomness, or does I/O.
var pure = struct{ dirs, imports []string }{
	dirs: []string{"internal/bus/lane", "internal/backlog", "internal/backoff"},
	imports: []string{
		"bytes", "cmp", "container/heap", "fmt", "iter", "maps", "math", "math/bits", "slices",
		module + "/internal/backlog", module + "/internal/backoff", module + "/internal/codec",
		module + "/internal/millis", module + "/internal/resource",
	},
}

func TestTheLaneHasNoClockLockStoreOrGoroutine(t *testing.T) {
	for _, root := range pure.dirs {
		eachSourceFile(t, root, func(dir string, file *ast.File) {
			for _, spec := range file.Imports {
				if imported := strings.Trim(spec.Path.Value, `"`); !slices.Contains(pure.imports, imported) {
					t.Errorf("%s imports %s, and has to stay a pure state machine", dir, imported)
				}
			}
			for node := range ast.Preorder(file) {
				switch node.(type) {
				case *ast.GoStmt, *ast.ChanType:
					t.Errorf("%s has a goroutine or a channel, and has to stay a pure state machine", dir)
				}
			}
		})
	}
}

// The lanes have no lock of their own, so whoever else got hold of a set could only race with its shard.
func TestOnlyTheShardHasLanes(t *testing.T) {
	eachSourceFile(t, "internal", func(dir string, file *ast.File) {
		for node := range ast.Preorder(file) {
			name, ok := node.(*ast.SelectorExpr)
			if ok && dir != "internal/bus/shard" && slices.Contains([]string{"lane.NewSet", "lane.Set", "lane.Lane"}, types.ExprString(name)) {
				t.Errorf("%s uses %s, and only internal/bus/shard may", dir, types.ExprString(name))
			}
		}
	})
}

// A header may declare variables of its own. One that assigns, counts or calls for an effect hides a change of state.
func TestTheEngineChangesNoStateInAHeader(t *testing.T) {
	eachSourceFile(t, "internal/bus", func(dir string, file *ast.File) {
		for node := range ast.Preorder(file) {
			var init ast.Stmt
			switch header := node.(type) {
			case *ast.IfStmt:
				init = header.Init
			case *ast.SwitchStmt:
				init = header.Init
			}
			if assignment, ok := init.(*ast.AssignStmt); init != nil && (!ok || assignment.Tok != token.DEFINE) {
				t.Errorf("%s changes state in the header of an if or a switch: make that a statement of its own", dir)
			}
		}
	})
}
