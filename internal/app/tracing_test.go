package app

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// setOTELVariables makes these the only ones. They are written without their prefix, as "NAME=value NAME=value".
func setOTELVariables(t *testing.T, variables string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestOTELVariablesDecideWhereSpansGo(t *testing.T) {
	paths := make(chan string, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path }))
	defer collector.Close()
	expand := strings.NewReplacer("URL", collector.URL).Replace

	for _, c := range []struct{ flag, variables, wantPath, wantLog string }{
		{"", "", "", ""},
		{"", "EXPORTER_OTLP_ENDPOINT=URL/base", "/base/v1/traces", ""},
		{"", "EXPORTER_OTLP_ENDPOINT=URL/base EXPORTER_OTLP_TRACES_ENDPOINT=URL/own", "/own", ""},
		{"URL/flag", "EXPORTER_OTLP_TRACES_ENDPOINT=URL/own", "/flag", ""},
		{"URL", "SDK_DISABLED=True", "", "OTEL_SDK_DISABLED is true"},
		{"URL", "SDK_DISABLED=1", "/v1/traces", "OTEL_SDK_DISABLED is ignored"},
		{"", "EXPORTER_OTLP_ENDPOINT=URL TRACES_EXPORTER=NONE", "", "OTEL_TRACES_EXPORTER is none"},
		{"", "EXPORTER_OTLP_ENDPOINT=URL TRACES_EXPORTER=zipkin,otlp", "/v1/traces", "exporter=zipkin"},
		{"", "EXPORTER_OTLP_ENDPOINT=URL EXPORTER_OTLP_PROTOCOL=grpc", "", "is grpc"},
		{"URL", "EXPORTER_OTLP_PROTOCOL=grpc", "/v1/traces", ""},
		{"", "EXPORTER_OTLP_ENDPOINT=" + collector.Listener.Addr().String(), "", "is not a URL"},
		{"URL", "RESOURCE_ATTRIBUTES=team=a,", "/v1/traces", "OTEL_RESOURCE_ATTRIBUTES"},
		{"URL", "TRACES_SAMPLER=sometimes", "/v1/traces", "sampler"},
		{"URL", "EXPORTER_OTLP_TIMEOUT=5s", "/v1/traces", "OTEL_EXPORTER_OTLP_TIMEOUT"},
	} {
		setOTELVariables(t, expand(c.variables))
		var log strings.Builder
		config := Config{OTLPEndpoint: expand(c.flag), Logger: slog.New(slog.NewTextHandler(&log, nil))}
		if wanted := config.wantsSpans(); wanted != (c.wantPath != "") {
			t.Errorf("%v: spans are wanted: %v", c, wanted)
		} else if wanted {
			exportOneSpan(t, config)
			if len(paths) == 0 || <-paths != c.wantPath {
				t.Errorf("%v: the span did not reach that path", c)
			}
		}
		if !strings.Contains(log.String(), c.wantLog) || c.wantLog == "" && log.Len() > 0 {
			t.Errorf("%v: the log is %q", c, log.String())
		}
	}

	setOTELVariables(t, "TRACES_EXPORTER=otlp")
	if !(Config{Logger: slog.Default()}).wantsSpans() {
		t.Error("naming the exporter does not ask for spans")
	}
}

func exportOneSpan(t *testing.T, config Config) {
	t.Helper()
	provider, err := newTracerProvider(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	_, span := provider.Tracer("test").Start(t.Context(), "test")
	span.End()
	if err := provider.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
}
