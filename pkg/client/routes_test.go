package client_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// The tests of the command line cover the calls that it makes. These cover the others.

func TestTypedCalls(t *testing.T) {
	c, _ := start(t)
	ctx := t.Context()
	e := must(event.Parse([]byte(`{"id":"1","source":"/","type":"t","data":{"b":"<","a":1.0}}`)))
	position := must(c.Publish(ctx, client.DefaultBus, e)).Events[0].Position
	if got := must(c.Event(ctx, client.DefaultBus, position)).Event; got.Data() != e.Data() {
		t.Errorf("the data came back as %s", got.Data().Bytes)
	}

	draft := subscription.Subscription{Filters: []byte(`[{"sql":"data.a < 2"}]`)}
	if got := must(c.Evaluate(ctx, draft, e)); !got.Matched || got.Output.Data() != e.Data() {
		t.Errorf("the evaluation is %+v", got)
	}
	if got := must(c.Sample(ctx, draft, 10)); got.Scanned != 1 || got.Count != 1 {
		t.Errorf("the sample is %+v", got)
	}

	draft.Sink, draft.ProtocolSettings.Headers = apptest.NewSink(t).URL, map[string]string{"X-Api-Key": "secret"}
	stored := must(c.CreateSubscription(ctx, draft))
	stored.Source = "/shop"
	if got := must(c.UpdateSubscription(ctx, stored)); got.Source != "/shop" || got.Version == stored.Version {
		t.Errorf("the update gave %+v", got)
	}
	if _, err := c.UpdateSubscription(ctx, stored); !client.HasStatus(err, http.StatusPreconditionFailed) {
		t.Errorf("an update of an old version gave %v", err)
	}

	if !strings.Contains(string(must(c.Metrics(ctx))), "# TYPE eventbus_") || !strings.HasPrefix(string(must(c.OpenAPI(ctx))), "openapi:") {
		t.Error("the metrics or the API's description are something else")
	}
}

func TestLeasesAndDeadLettersByHand(t *testing.T) {
	c, bus := start(t)
	ctx := t.Context()
	fill(c, "jobs", "a")
	slowRetries(bus)
	receive := client.ReceiveOptions{Wait: time.Minute}
	first := []string{must(c.Receive(ctx, "jobs", receive)).Messages[0].Receipt}
	if got := must(c.Extend(ctx, "jobs", first, time.Hour)); len(got.Succeeded) != 1 {
		t.Errorf("extending gave %+v", got)
	}
	must(c.Release(ctx, "jobs", first, client.ReleaseOptions{Delay: new(time.Duration(0))}))
	receive.Ack = first
	again := must(c.Receive(ctx, "jobs", receive))
	if len(again.Messages) != 1 || again.Messages[0].Attempt != 2 || len(again.Failed) != 1 {
		t.Fatalf("after a release without delay, got %+v", again)
	}
	must(c.Reject(ctx, "jobs", []string{again.Messages[0].Receipt}, "no"))
	awaitFate(t, c, "a", client.OutcomeDeadLettered, "no")

	// A list that a caller has filtered down to nothing must not mean all.
	if must(c.DeleteDeadLetters(ctx, "jobs", nil)) != 0 || must(c.Redrive(ctx, "jobs", nil)).Redriven != 0 || must(c.DeleteDeadLettersWhere(ctx, "jobs", client.DeadLetterQuery{})) != 1 {
		t.Error("an empty list of positions took a dead letter")
	}
	if got := must(c.RedriveWhere(ctx, "jobs", client.DeadLetterQuery{})); got.Redriven != 0 || len(must(c.Attempts(ctx, "jobs", client.AttemptQuery{}))) != 2 {
		t.Errorf("redrove %+v, or the two attempts are not listed", got)
	}
}

func TestEveryInternalTypeThatACallerMeetsHasANameHere(t *testing.T) {
	file := must(parser.ParseFile(token.NewFileSet(), "types.go", nil, 0))
	named := map[string]bool{"Duration": true} // as subscription.Duration
	for node := range ast.Preorder(file) {
		if alias, ok := node.(*ast.TypeSpec); ok {
			named[alias.Type.(*ast.SelectorExpr).Sel.Name] = true
		}
	}
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		if seen[typ] {
			return
		}
		seen[typ] = true
		if strings.Contains(typ.PkgPath(), "eventbus/internal/") && !named[typ.Name()] {
			t.Errorf("%s needs an alias", typ)
		}
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				if field.IsExported() {
					visit(field.Type)
				}
			}
		case reflect.Func:
			for in := range typ.Ins() {
				visit(in)
			}
			for out := range typ.Outs() {
				visit(out)
			}
		}
	}
	for method := range reflect.TypeFor[*client.Client]().Methods() {
		visit(method.Type)
	}
	visit(reflect.TypeFor[client.Problem]())
}
