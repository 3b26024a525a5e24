package terminal

import "strings"

// maxColumn is the width past which a cell pushes its row out of line, where
// otherwise one long value would push every row off the screen.
const maxColumn = 48

// A Table is rows of cells, printed in aligned columns.
type Table struct {
	right []bool
	rows  [][]Text
}

// NewTable returns a table with these headings, or with none. A heading that
// starts with ">" aligns its column to the right.
func NewTable(headings ...string) *Table {
	t := &Table{}
	var row []Text
	for _, heading := range headings {
		heading, right := strings.CutPrefix(heading, ">")
		t.right, row = append(t.right, right), append(row, Dim.Of(heading))
	}
	if row != nil {
		t.rows = append(t.rows, row)
	}
	return t
}

// Row adds a row, whose cells are escaped as the arguments of Format are.
func (t *Table) Row(cells ...any) {
	row := make([]Text, len(cells))
	for i, cell := range cells {
		row[i] = Plain.Of(cell)
	}
	t.rows = append(t.rows, row)
}

// Lines returns the table's lines.
func (t *Table) Lines() []Text {
	var widths []int
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(cell.Width(), maxColumn))
		}
	}
	lines := make([]Text, len(t.rows))
	for n, row := range t.rows {
		for i, cell := range row {
			if i > 0 {
				lines[n] += "  "
			}
			switch {
			case i < len(t.right) && t.right[i]:
				cell = Spaces(widths[i]-cell.Width()) + cell
			case i < len(row)-1:
				cell = cell.Pad(widths[i])
			}
			lines[n] += cell
		}
	}
	return lines
}

// Table prints each line of t after the indent, in full.
func (p *Printer) Table(indent Text, t *Table) {
	for _, line := range t.Lines() {
		p.Line("%s%s", indent, line)
	}
}
