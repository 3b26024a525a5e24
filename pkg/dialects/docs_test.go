package dialects_test

import (
	"os"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

func cells(row string) []string {
	cells := strings.Split(strings.Trim(strings.ReplaceAll(row, `\|`, "\x00"), "|"), "|")
	for i, cell := range cells {
		cells[i] = strings.Trim(strings.ReplaceAll(cell, "\x00", "|"), " `")
	}
	return cells
}

// observe returns what belongs in a column of the reference's tables.
func observe(column, example string, e event.Event) string {
	if column == "sql" || column == "sql92" {
		example = in(column, example)
	}
	f, err := dialects.Compile([]byte(example))
	answer := map[bool]string{true: "yes", false: "no"}
	switch {
	case err != nil && column == "Error":
		return err.Error()
	case err != nil:
		return "refused"
	case column == "Warning" && len(f.Warnings()) > 0:
		return f.Warnings()[0].Detail
	case column == "Summary":
		return f.Explain(e).Summary
	case column == "Indexed":
		return answer[f.Indexed()]
	}
	return answer[f.Match(e)]
}

// The examples are the tables whose first column is Filter or Expression.
func TestReferenceExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/filters.md")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), "```json\n")
	sample, text, _ := strings.Cut(text, "```")
	e, checked := parseEvent(t, sample), 0
	for block := range strings.SplitSeq(text, "\n\n") {
		rows := strings.Split(strings.TrimSpace(block), "\n")
		header := cells(rows[0])
		if header[0] != "Filter" && header[0] != "Expression" {
			continue
		}
		for _, row := range rows[2:] {
			row := cells(row)
			for i := 1; i < len(header) && header[i] != "Why"; i++ {
				got := observe(header[i], row[0], e)
				// A reason may follow the answer.
				if rest, ok := strings.CutPrefix(row[i], got); !ok || rest != "" && rest[0] != ':' && rest[0] != ',' {
					t.Errorf("%s under %s is %q, not %q", row[0], header[i], got, row[i])
				}
				checked++
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d examples were found", checked)
	}
}
