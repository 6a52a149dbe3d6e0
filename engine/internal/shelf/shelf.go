// Package shelf keeps values out of memory until they are wanted. They are copies in a temporary file that has no name, so
// nothing can change them, and the file goes with the last [Item] or with the process.
package shelf

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
)

// inMemory is how much a shelf holds before it opens its file.
const inMemory = 2 << 20

// Shelf is safe for concurrent use, and its zero value is ready. If it cannot write its file, it keeps values in memory.
type Shelf struct {
	mu      sync.Mutex
	encoder encoder
	held    int
	file    *os.File
	size    int64
	failed  bool
}

// Item is a value on a shelf.
type Item[T any] struct {
	shelf *Shelf
	// data is nil if the value is in the file.
	data         []byte
	offset, size int64
}

// Put copies a value to the shelf. It must be plain data: no function, channel, cycle or unexported field.
func Put[T any](s *Shelf, value T) Item[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	data := s.encoder.encode(reflect.ValueOf(&value).Elem())
	if s.held+len(data) > inMemory && s.write(data) {
		return Item[T]{shelf: s, offset: s.size - int64(len(data)), size: int64(len(data))}
	}
	s.held += len(data)
	return Item[T]{shelf: s, data: slices.Clone(data)}
}

func (s *Shelf) write(data []byte) bool {
	if s.failed {
		return false
	}
	var err error
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "galley-tasks-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.WriteAt(data, s.size)
	}
	s.size, s.failed = s.size+int64(len(data)), err != nil
	return !s.failed
}

// Get returns a new copy of the value.
func (item Item[T]) Get() (value T, _ error) {
	s := item.shelf
	s.mu.Lock()
	d, file := decoder{data: item.data, types: s.encoder.types}, s.file
	s.mu.Unlock()
	if item.size > 0 {
		d.data = make([]byte, item.size)
		if _, err := file.ReadAt(d.data, item.offset); err != nil {
			return value, fmt.Errorf("reading the task back from its temporary file: %w", err)
		}
	}
	d.decode(reflect.ValueOf(&value).Elem())
	return value, nil
}
