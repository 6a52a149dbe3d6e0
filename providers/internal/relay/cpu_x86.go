package relay

import (
	"debug/elf"
	"encoding/binary"
)

// amd64 is a [processor]. Its file is not named for it, as Go would then build that on amd64 alone.
type amd64 struct{}

var amd64Registers = [registers]byte{
	result: 3, fd: 5, count: 12, cursor: 13, listenerFD: 14, pollerFD: 15, // rbx, rbp, r12 to r15
	scratch1: 1, scratch2: 11, // rcx, r11
	callNumber: 0, callResult: 0, // rax
	callArgument: 7, 6, 2, 10, 8, 9, // rdi, rsi, rdx, r10, r8, r9
}

// The parts of an instruction's REX prefix and ModRM byte.
const (
	rex32, rex64     = 0x40, 0x48
	indirect, direct = 0x00, 0xc0
)

// encode returns an instruction on two of the processor's own registers.
func (amd64) encode(rex, opcode, mode, reg, rm byte) []byte {
	return []byte{rex | reg>>3<<2 | rm>>3, opcode, mode | reg&7<<3 | rm&7}
}

func (c amd64) between(opcode byte, to, from register) []byte {
	return c.encode(rex64, opcode, direct, amd64Registers[from], amd64Registers[to])
}

func (amd64) machine() uint16 { return uint16(elf.EM_X86_64) }

func (c amd64) constant(to register, value int32) []byte {
	return binary.LittleEndian.AppendUint32(c.encode(rex64, 0xc7, direct, 0, amd64Registers[to]), uint32(value)) // mov
}

func (c amd64) move(to, from register) []byte     { return c.between(0x89, to, from) }
func (c amd64) add(to, from register) []byte      { return c.between(0x01, to, from) }
func (c amd64) subtract(to, from register) []byte { return c.between(0x29, to, from) }

func (c amd64) load(to register) []byte {
	return c.encode(rex64, 0x63, indirect, amd64Registers[to], amd64Registers[scratch1]) // movsxd
}

func (c amd64) store(from register) []byte {
	return c.encode(rex32, 0x89, indirect, amd64Registers[from], amd64Registers[scratch1]) // mov
}

func (c amd64) branch(a register, is condition, b register, distance int) []byte {
	code := []byte{0xe9} // jmp
	if is != always {
		jump := [...]byte{equal: 0x84, unequal: 0x85, below: 0x8c, atMost: 0x8e, above: 0x8f}[is]
		code = append(c.between(0x39, a, b), 0x0f, jump) // cmp, then je, jne, jl, jle or jg
	}
	return binary.LittleEndian.AppendUint32(code, uint32(distance-len(code)-4)) // which counts from its end
}

func (c amd64) firstArgument(to register) []byte { return c.onStack(0x8b, to, 16) } // mov to, [rsp+16]
func (c amd64) environment(to register) []byte   { return c.onStack(0x8d, to, 32) } // lea to, [rsp+32]

func (c amd64) onStack(opcode byte, to register, offset byte) []byte {
	const offsetMode, indexed, rsp = 0x40, 4, 0x24
	return append(c.encode(rex64, opcode, offsetMode, amd64Registers[to], indexed), rsp, offset)
}

func (amd64) number(call systemCall) int32 { return call.amd64 }
func (amd64) call() []byte                 { return []byte{0x0f, 0x05} } // syscall
