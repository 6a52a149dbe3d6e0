package rows

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/docker/go-units"
)

// span is where a value is in the text of a file.
type span struct {
	key        string
	start, end int64
}

// readJSON reads a list of rows, an object of rows, or one row after another, which is what the datasets library's
// to_json writes. Only its end tells an object of rows from a row, so it finds the rows first, and then reads each.
func readJSON(f *os.File, visit func(Row) error) error {
	if info, err := f.Stat(); err == nil && info.Size() > maxTextFile {
		return fmt.Errorf("%s is larger than the limit of %s for JSON: use JSON Lines or Parquet",
			f.Name(), units.BytesSize(maxTextFile))
	}
	spans, whole := findRows(json.NewDecoder(textOf(f)))
	text := bufio.NewReaderSize(textOf(f), 64<<10)
	var read []byte
	line, offset := 1, int64(0)
	for _, s := range spans {
		read = slices.Grow(read[:0], int(s.end-offset))[:s.end-offset]
		if _, err := io.ReadFull(text, read); err != nil {
			return changed(f, err)
		}
		before, own := read[:s.start-offset], read[s.start-offset:]
		line += bytes.Count(before, []byte("\n"))
		row := decodeRow(fmt.Sprintf("%s:%d", f.Name(), line), own)
		row.Key, line, offset = s.key, line+bytes.Count(own, []byte("\n")), s.end
		if err := visit(row); err != nil {
			return err
		}
	}
	if !whole {
		return syntaxError(f)
	}
	return nil
}

func changed(f *os.File, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s changed while it was being read", f.Name())
	}
	return pathError(err)
}

// findRows returns the rows of each value, up to one that is not JSON. It finds little more than the limit of rows.
func findRows(decoder *json.Decoder) (spans []span, whole bool) {
	decoder.UseNumber()
	for decoder.More() && len(spans) <= maxRows {
		found, err := rowsOfValue(decoder)
		if err != nil {
			return spans, false
		}
		spans = append(spans, found...)
	}
	_, err := decoder.Token()
	return spans, errors.Is(err, io.EOF)
}

// rowsOfValue returns the items of a list, or the values of an object that holds only objects, or else the value itself.
// The decoder is at the value's first byte.
func rowsOfValue(decoder *json.Decoder) (spans []span, _ error) {
	start := decoder.InputOffset()
	opening, err := decoder.Token()
	if _, nested := opening.(json.Delim); err != nil || !nested {
		return []span{{start: start, end: decoder.InputOffset()}}, err
	}
	keyed, isRow := opening == json.Delim('{'), false
	var raw json.RawMessage
	for decoder.More() {
		key := json.Token("")
		if keyed {
			if key, err = decoder.Token(); err != nil {
				return nil, err
			}
		}
		if err := decoder.Decode(&raw); err != nil {
			return nil, err
		}
		if end := decoder.InputOffset(); len(spans) <= maxRows {
			spans, isRow = append(spans, span{key.(string), end - int64(len(raw)), end}), isRow || keyed && raw[0] != '{'
		}
	}
	if _, err = decoder.Token(); isRow {
		spans = []span{{start: start, end: decoder.InputOffset()}}
	}
	return spans, err
}

// syntaxError reads a damaged file whole, as a decoder that is asked for tokens does not say where the fault is.
func syntaxError(f *os.File) error {
	text, err := io.ReadAll(textOf(f))
	if err != nil {
		return pathError(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil; {
		err = decoder.Decode(new(json.RawMessage))
	}
	if errors.Is(err, io.EOF) {
		return changed(f, err)
	}
	at := len(bytes.TrimRight(text, space))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at = max(0, min(at, int(syntax.Offset)-1))
	}
	return fmt.Errorf("%s:%d: %w", f.Name(), 1+bytes.Count(text[:at], []byte("\n")), notJSON(err))
}
