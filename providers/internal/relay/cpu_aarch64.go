package relay

import (
	"debug/elf"
	"encoding/binary"
)

// arm64 is a [processor]. Its file is not named for it, as Go would then build that on arm64 alone.
type arm64 struct{}

var arm64Registers = [registers]uint32{
	result: 19, fd: 20, count: 21, cursor: 22, listenerFD: 23, pollerFD: 24,
	scratch1: 9, scratch2: 10,
	callNumber: 8, callResult: 0,
	callArgument: 0, 1, 2, 3, 4, 5,
}

// Register 31 is one or the other, by the instruction.
const zeroRegister, stackPointer = 31, 31

func (arm64) encode(instructions ...uint32) (code []byte) {
	for _, instruction := range instructions {
		code = binary.LittleEndian.AppendUint32(code, instruction)
	}
	return code
}

// onto returns an instruction that sets to from itself and from.
func (c arm64) onto(opcode uint32, to, from register) []byte {
	return c.encode(opcode | arm64Registers[from]<<16 | arm64Registers[to]<<5 | arm64Registers[to])
}

func (arm64) machine() uint16 { return uint16(elf.EM_AARCH64) }

func (c arm64) constant(to register, value int32) []byte {
	r, low, high := arm64Registers[to], uint32(value)&0xffff, uint32(value)>>16
	first := 0xd2800000 | low<<5 | r // movz
	if value < 0 {
		first = 0x92800000 | (low^0xffff)<<5 | r // movn, which sets the upper bits
	}
	return c.encode(first, 0xf2a00000|high<<5|r) // movk, shifted by 16
}

func (c arm64) move(to, from register) []byte {
	return c.encode(0xaa000000 | arm64Registers[from]<<16 | zeroRegister<<5 | arm64Registers[to]) // orr
}

func (c arm64) add(to, from register) []byte      { return c.onto(0x8b000000, to, from) }
func (c arm64) subtract(to, from register) []byte { return c.onto(0xcb000000, to, from) }

func (c arm64) load(to register) []byte {
	return c.encode(0xb9800000 | arm64Registers[scratch1]<<5 | arm64Registers[to]) // ldrsw
}

func (c arm64) store(from register) []byte {
	return c.encode(0xb9000000 | arm64Registers[scratch1]<<5 | arm64Registers[from]) // str
}

func (c arm64) branch(a register, is condition, b register, distance int) []byte {
	when := [...]uint32{equal: 0x0, unequal: 0x1, below: 0xb, atMost: 0xd, above: 0xc, always: 0xe}[is]
	instructions := uint32(distance/4-1) & (1<<19 - 1) // counted from the second of these
	return c.encode(
		0xeb000000|arm64Registers[b]<<16|arm64Registers[a]<<5|zeroRegister, // cmp
		0x54000000|instructions<<5|when,                                    // b.eq, b.ne, b.lt, b.le, b.gt or b.al
	)
}

func (c arm64) firstArgument(to register) []byte {
	return c.encode(0xf9400000 | 16/8<<10 | stackPointer<<5 | arm64Registers[to]) // ldr to, [sp, 16]
}

func (c arm64) environment(to register) []byte {
	return c.encode(0x91000000 | 32<<10 | stackPointer<<5 | arm64Registers[to]) // add to, sp, 32
}

func (arm64) number(call systemCall) int32 { return call.arm64 }
func (c arm64) call() []byte               { return c.encode(0xd4000001) } // svc
