package rows

import (
	"errors"
	"fmt"
	"os"

	"github.com/docker/go-units"
	"github.com/parquet-go/parquet-go"
)

func readParquet(f *os.File, visit func(Row) error) error {
	info, err := f.Stat()
	if err != nil {
		return pathError(err)
	}
	var reader *parquet.GenericReader[any]
	var unpacked int64
	err = guard(func() error {
		file, err := parquet.OpenFile(f, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		if err != nil {
			return err
		}
		for _, group := range file.Metadata().RowGroups {
			unpacked += group.TotalByteSize
		}
		reader = parquet.NewGenericReader[any](file)
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s is not a whole Parquet file (a download that was cut off, or a Git LFS pointer?): %w",
			f.Name(), err)
	}
	defer reader.Close()
	if unpacked > maxParquetFile {
		return fmt.Errorf("%s unpacks to more than the limit of %s", f.Name(), units.BytesSize(maxParquetFile))
	}
	for n := int64(1); n <= reader.NumRows(); n++ {
		place, row := fmt.Sprintf("%s: row %d", f.Name(), n), []any{nil}
		err := guard(func() error {
			if count, err := reader.Read(row); count == 0 { // the last row comes with io.EOF
				return fmt.Errorf("it cannot be read: %w", err)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		if err := visit(newRow(place, row[0])); err != nil {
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
