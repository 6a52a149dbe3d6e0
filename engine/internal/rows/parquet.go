package rows

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/parquet-go/parquet-go"
)

func readParquet(f *os.File, visit func(Row) error) error {
	info, err := f.Stat()
	if err != nil {
		return pathError(err)
	}
	var reader *parquet.Reader
	err = guard(func() error {
		file, err := parquet.OpenFile(f, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		if err == nil {
			reader = parquet.NewReader(file)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s is not a whole Parquet file (a download that was cut off, or a Git LFS pointer?): %w",
			f.Name(), err)
	}
	defer reader.Close()
	for n := int64(1); n <= reader.NumRows(); n++ {
		place, fields := fmt.Sprintf("%s: row %d", f.Name(), n), map[string]any{}
		if err := guard(func() error { return reader.Read(&fields) }); errors.Is(err, io.EOF) {
			return fmt.Errorf("%s: the file ends before its %d rows do", place, reader.NumRows())
		} else if err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		if err := visit(newRow(place, fields)); err != nil {
			return err
		}
	}
	return nil
}

// guard turns the panics with which the library meets some damaged files into errors.
func guard(read func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("its Parquet data is damaged")
		}
	}()
	return read()
}
