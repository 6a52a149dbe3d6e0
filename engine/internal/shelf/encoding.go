package shelf

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"
)

// A value must come back exactly as it was, since a task's digest is made from it. JSON would not tell 2 from 2.0, nor
// gob an empty list from none, and both are several times slower. Only this process reads the bytes, so the type of what an
// interface holds is written as its place in a list that stays in memory.

type encoder struct {
	data  []byte
	types []reflect.Type
}

// encode returns bytes that are valid until its next call.
func (e *encoder) encode(v reflect.Value) []byte {
	if e.data = e.data[:0]; cap(e.data) > inMemory {
		e.data = nil
	}
	e.value(v)
	return e.data
}

func (e *encoder) number(n uint64) { e.data = binary.AppendUvarint(e.data, n) }

func (e *encoder) flag(is bool) bool {
	if is {
		e.number(1)
	} else {
		e.number(0)
	}
	return is
}

func (e *encoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		e.number(uint64(v.Len()))
		e.data = append(e.data, v.String()...)
	case kind == reflect.Bool:
		e.flag(v.Bool())
	case v.CanInt():
		e.number(uint64(v.Int()))
	case v.CanUint():
		e.number(v.Uint())
	case v.CanFloat():
		e.number(math.Float64bits(v.Float()))
	case kind == reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields would describe each field too, which is slow
			e.value(v.Field(i))
		}
	case !e.flag(!v.IsNil()):
	case kind == reflect.Pointer:
		e.value(v.Elem())
	case kind == reflect.Interface:
		if !slices.Contains(e.types, v.Elem().Type()) {
			e.types = append(e.types, v.Elem().Type())
		}
		e.number(uint64(slices.Index(e.types, v.Elem().Type())))
		e.value(v.Elem())
	case kind == reflect.Map:
		e.number(uint64(v.Len()))
		for key, item := range v.Seq2() {
			e.value(key)
			e.value(item)
		}
	case v.Type().Elem().Kind() == reflect.Uint8:
		e.number(uint64(v.Len()))
		e.data = append(e.data, v.Bytes()...)
	default:
		e.number(uint64(v.Len()))
		for i := range v.Len() {
			e.value(v.Index(i))
		}
	}
}

type decoder struct {
	data  []byte
	types []reflect.Type
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data)
	d.data = d.data[size:]
	return n
}

func (d *decoder) bytes() (taken []byte) {
	size := d.number()
	taken, d.data = d.data[:size], d.data[size:]
	return taken
}

func (d *decoder) next(of reflect.Type) reflect.Value {
	v := reflect.New(of).Elem()
	d.decode(v)
	return v
}

// decode fills in v, which is zero.
func (d *decoder) decode(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(string(d.bytes()))
	case kind == reflect.Bool:
		v.SetBool(d.number() == 1)
	case v.CanInt():
		v.SetInt(int64(d.number()))
	case v.CanUint():
		v.SetUint(d.number())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(d.number()))
	case kind == reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields would describe each field too, which is slow
			d.decode(v.Field(i))
		}
	case d.number() == 0:
	case kind == reflect.Pointer:
		v.Set(d.next(v.Type().Elem()).Addr())
	case kind == reflect.Interface:
		v.Set(d.next(d.types[d.number()]))
	case kind == reflect.Map:
		count := int(d.number())
		v.Set(reflect.MakeMapWithSize(v.Type(), count))
		for range count {
			v.SetMapIndex(d.next(v.Type().Key()), d.next(v.Type().Elem()))
		}
	case v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(slices.Clone(d.bytes()))
	default:
		count := int(d.number())
		v.Set(reflect.MakeSlice(v.Type(), count, count))
		for i := range count {
			d.decode(v.Index(i))
		}
	}
}
