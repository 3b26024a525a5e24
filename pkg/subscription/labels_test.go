package subscription

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestLabelsAndDescriptionsStayText(t *testing.T) {
	s := parse(t, sink+"description: 1.10\nlabels: {tier: 1, beta: true, version: 1.10, 2024: no, type: '', app.kubernetes.io/name: é}")
	want := map[string]string{"tier": "1", "beta": "true", "version": "1.10", "2024": "no", "type": "", "app.kubernetes.io/name": "é"}
	if _, err := s.Compile(); err != nil || s.Description != "1.10" || !maps.Equal(s.Labels, want) {
		t.Errorf("got %q, %v, %v", s.Description, s.Labels, err)
	}
	checkRoundTrips(t, s)
}

func TestLimitsOfLabelsAndDescriptions(t *testing.T) {
	labels := func(n int) string {
		text := "labels:\n"
		for i := range n {
			text += fmt.Sprintf("  k%d: v\n", i)
		}
		return text
	}
	long := strings.Repeat("x", 4096)
	for body, want := range map[string][]string{
		labels(64): nil, "description: " + long[:2048]: nil, "description: |\n  two\n  lines\n": nil,
		"labels: {" + long[:253] + ": " + long[:255] + "}": nil,

		labels(65):                            {"/labels"},
		"labels: [a=b]":                       {"/labels"},
		"labels: {a: [b], c: null}":           {"/labels/a", "/labels/c"},
		`labels: {"": a, -a: b, a=b: c}`:      {"/labels/", "/labels/-a", "/labels/a=b"},
		`labels: {a: "b\nc=d"}`:               {"/labels/a"},
		"labels: {a: " + long[:256] + "}":     {"/labels/a"},
		"labels: {" + long[:254] + ": a}":     {"/labels/" + long[:160]},
		"description: " + long[:2049]:         {"/description"},
		`description: "clear\e[2Jthe screen"`: {"/description"},
	} {
		if err := parseAndCompile(sink + body); !slices.Equal(pointersOf(err), want) {
			t.Errorf("%.60q gave %v", body, err)
		}
	}
}
