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
	switch column {
	case "sql", "sql92", "cel":
		example = in(column, example)
	case "pattern":
		example = `{"pattern":` + example + `}`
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

func readPage(t *testing.T, name string) string {
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(page), "\r", "")
}

func TestReferenceExamples(t *testing.T) {
	_, sample, _ := strings.Cut(readPage(t, "filters.md"), "```json\n")
	sample, _, _ = strings.Cut(sample, "```")
	for name, fewest := range map[string]int{"filters.md": 50, "patterns.md": 20, "cel.md": 20} {
		if checked := checkExamples(t, readPage(t, name), parseEvent(t, sample)); checked < fewest {
			t.Errorf("only %d examples were found in %s", checked, name)
		}
	}
}

// checkExamples checks the tables whose first column is Filter, Expression or Pattern.
func checkExamples(t *testing.T, text string, e event.Event) (checked int) {
	for block := range strings.SplitSeq(text, "\n\n") {
		rows := strings.Split(strings.TrimSpace(block), "\n")
		header := cells(rows[0])
		if header[0] != "Filter" && header[0] != "Expression" && header[0] != "Pattern" {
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
	return checked
}
