package rows

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/docker/go-units"

	"github.com/galley/galley/engine/internal/textfile"
)

const space = " \t\r\n"

func readLines(f *os.File, visit func(Row) error) error {
	lines := bufio.NewScanner(textfile.NewReader(f))
	lines.Buffer(make([]byte, 256<<10), maxRowBytes)
	searched := 0 // ScanLines alone would search a long line from its start after every read
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	n, first := 1, true
	for ; lines.Scan(); n++ {
		// Files that were joined with cat have a byte order mark at each seam.
		line := bytes.Trim(lines.Bytes(), space+"\uFEFF")
		if len(line) == 0 {
			continue
		}
		if first && (line[0] == '[' || string(line) == "{") {
			return fmt.Errorf("%s:%d: want one whole object on each line; if the file is plain JSON, end its name in .json",
				f.Name(), n)
		}
		first = false
		if err := visit(decodeRow(fmt.Sprintf("%s:%d", f.Name(), n), line)); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the row is larger than the limit of %s", f.Name(), n, units.BytesSize(maxRowBytes))
	}
	return pathError(lines.Err())
}

func decodeRow(place string, text []byte) Row {
	row := Row{Place: place}
	if !utf8.Valid(text) { // the decoder would put U+FFFD in its place, and say nothing
		row.Err = row.Errorf("the row is not UTF-8 text: save the file as UTF-8")
		return row
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		row.Err = row.Errorf("%w", notJSON(err))
		return row
	}
	if rest := text[decoder.InputOffset():]; len(rest) > 0 {
		row.Err = row.Errorf("want one object on the line, but %.20q follows it", rest)
		return row
	}
	row = newRow(place, value)
	row.text = text
	return row
}

func notJSON(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("not valid JSON: it is cut off")
	}
	return fmt.Errorf("not valid JSON: %w", err)
}
