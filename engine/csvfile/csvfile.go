// Package csvfile reads the CSV files that users give, as spreadsheets save them. It is not for users: it is exported only
// because starlib is in another folder, and may change in any release.
package csvfile

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var (
	// sepLine is how Excel is told the separator.
	sepLine = regexp.MustCompile(`^"?sep=([,;\t|])"?[,;\t]*\n`)
	quoted  = regexp.MustCompile(`"[^"]*"`)
)

// Row is a row of cells, under the names in the file's first.
type Row struct {
	Line         int
	Names, Cells []string
	// Err says why its cells do not fit the names.
	Err error
}

// Read calls visit for each row that is not blank. If it fails, or visit does, it returns the line too. Lines must end in \n.
// It goes over the text more than once, so each call of text must start at the beginning.
func Read(text func() io.Reader, visit func(Row) error) (line int, err error) {
	records, line, err := open(text)
	var names []string
	for err == nil {
		var cells []string
		cells, err = records.Read()
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return fault.StartLine, fmt.Errorf("invalid CSV: %w", fault.Err)
		} else if errors.Is(err, io.EOF) && names == nil { // a failed export must not pass for a table with no rows
			return 1, errors.New("the file is empty: its first row must name the columns")
		} else if errors.Is(err, io.EOF) {
			return 0, nil
		} else if err != nil {
			return line, err
		}
		switch line, _ = records.FieldPos(0); {
		case strings.TrimSpace(strings.Join(cells, "")) == "":
		case names == nil:
			for _, cell := range cells {
				names = append(names, strings.TrimSpace(cell))
			}
			err = checkNames(names)
		default:
			err = visit(rowOf(line, names, cells))
		}
	}
	return line, err
}

// open takes the separator from the first row, since Excel writes semicolons where the decimal mark is a comma.
func open(text func() io.Reader) (_ *csv.Reader, line int, _ error) {
	lines := bufio.NewReader(text())
	separators := ""
	first, err := lines.ReadString('\n') // reading the records meets any error again
	if sep := sepLine.FindStringSubmatch(first); sep != nil {
		text, separators = withoutFirstLine(text), sep[1]
		first, _ = lines.ReadString('\n')
	} else {
		for line = 1; err == nil && strings.TrimLeft(first, " \t\n") == ""; line++ {
			first, err = lines.ReadString('\n')
		}
		first = strings.TrimSpace(quoted.ReplaceAllString(first, "x"))
		for _, separator := range ",;\t" {
			if strings.ContainsRune(first, separator) && (separator != '\t' || separators == "") {
				separators += string(separator)
			}
		}
		if len(separators) > 1 {
			return nil, line, errors.New("the first row has both commas and semicolons: quote the names that hold one")
		}
	}
	records := csv.NewReader(text())
	records.Comma = rune((separators + ",")[0])
	records.FieldsPerRecord = -1
	// Programs write a cell that starts with a space, such as a line of code, with no quotes. People type a space after the
	// separator: in the first row too, or before a quote.
	spaced := string(records.Comma) + " "
	records.TrimLeadingSpace = records.Comma != '\t' &&
		(strings.Contains(first, spaced) || hasSpacedQuote(text()) && !parses(text(), records.Comma))
	return records, 0, nil
}

// withoutFirstLine leaves that line blank, so that the others keep their numbers.
func withoutFirstLine(text func() io.Reader) func() io.Reader {
	return func() io.Reader {
		rest := bufio.NewReader(text())
		_, _ = rest.ReadString('\n') // it has been read once
		return io.MultiReader(strings.NewReader("\n"), rest)
	}
}

func hasSpacedQuote(text io.Reader) bool {
	for lines := bufio.NewReader(text); ; {
		if line, err := lines.ReadString('\n'); err != nil || strings.Contains(line, ` "`) {
			return strings.Contains(line, ` "`)
		}
	}
}

// parses reports whether text is CSV to the letter.
func parses(text io.Reader, comma rune) bool {
	records := csv.NewReader(text)
	records.Comma, records.FieldsPerRecord, records.ReuseRecord = comma, -1, true
	for {
		if _, err := records.Read(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func checkNames(names []string) error {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] && name != "" {
			return fmt.Errorf("the column %.200q stands twice", name)
		}
		seen[name] = true
	}
	return nil
}

// rowOf lets pass the empty columns that a spreadsheet leaves.
func rowOf(line int, names, cells []string) Row {
	row := Row{Line: line}
	for i := range max(len(names), len(cells)) {
		switch named := i < len(names) && names[i] != ""; {
		case named && i >= len(cells):
			return Row{Line: line, Err: fmt.Errorf("the row ends before the column %.200q", names[i])}
		case named:
			row.Names, row.Cells = append(row.Names, names[i]), append(row.Cells, cells[i])
		case i < len(cells) && strings.TrimSpace(cells[i]) != "":
			return Row{Line: line, Err: fmt.Errorf("column %d has a value and no name: the first row must name every column, "+
				"and a cell that holds the separator must be quoted", i+1)}
		}
	}
	return row
}
