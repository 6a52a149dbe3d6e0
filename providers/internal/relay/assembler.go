package relay

import "encoding/binary"

// An operand is a [register], or a constant: an int, or a frame's [kind].
type operand any

// A register is one of the instruction set's own. Each processor has a real one for each.
type register int

const (
	// The program's variables, which a system call leaves alone but for result.
	result register = iota
	fd
	count
	cursor
	listenerFD
	pollerFD

	// The assembler's own.
	scratch1
	scratch2
	callNumber
	callResult
	callArgument // the first of six

	registers = callArgument + 6
)

// A condition compares two signed numbers.
type condition int

const (
	equal condition = iota
	unequal
	below
	atMost
	above
	always
)

// A processor encodes the instruction set. The length of what a method returns must not depend on a distance.
type processor interface {
	// machine is its number in an ELF header.
	machine() uint16
	constant(to register, value int32) []byte
	move(to, from register) []byte
	add(to, from register) []byte
	subtract(to, from register) []byte
	// load and store move a signed 32-bit number. Their address is in scratch1.
	load(to register) []byte
	store(from register) []byte
	// branch's distance is in bytes, from its own start.
	branch(a register, is condition, b register, distance int) []byte
	// firstArgument gives argv[1], which is 0 if there is none.
	firstArgument(to register) []byte
	// environment gives envp, in a program that has one argument.
	environment(to register) []byte
	// number is a system call's on this processor.
	number(systemCall) int32
	// call makes the system call whose number and arguments are in place.
	call() []byte
}

// An assembler turns the calls of its methods into one processor's code.
type assembler struct {
	cpu    processor
	code   []byte
	labels map[string]int
}

// assemble runs write twice: the first time finds out where the labels are.
func assemble(cpu processor, write func(*assembler)) []byte {
	a := &assembler{cpu: cpu, labels: map[string]int{}}
	write(a)
	a.code = nil
	write(a)
	return a.code
}

func (a *assembler) emit(code []byte) { a.code = append(a.code, code...) }

func (a *assembler) set(to register, value operand) {
	switch value := value.(type) {
	case register:
		a.emit(a.cpu.move(to, value))
	case kind:
		a.emit(a.cpu.constant(to, int32(value)))
	default:
		a.emit(a.cpu.constant(to, int32(value.(int))))
	}
}

// inRegister returns a register that holds value until the next instruction ends.
func (a *assembler) inRegister(value operand) register {
	if r, ok := value.(register); ok {
		return r
	}
	a.set(scratch2, value)
	return scratch2
}

func (a *assembler) add(to register, value operand) { a.emit(a.cpu.add(to, a.inRegister(value))) }

func (a *assembler) subtract(to register, value operand) {
	a.emit(a.cpu.subtract(to, a.inRegister(value)))
}

func (a *assembler) load(to register, address operand) {
	a.set(scratch1, address)
	a.emit(a.cpu.load(to))
}

func (a *assembler) store(address, value operand) {
	a.set(scratch1, address)
	a.emit(a.cpu.store(a.inRegister(value)))
}

func (a *assembler) firstArgument(to register) { a.emit(a.cpu.firstArgument(to)) }

func (a *assembler) environment(to register) { a.emit(a.cpu.environment(to)) }

// storeText writes text at an address, with NUL bytes after it up to a multiple of four.
func (a *assembler) storeText(address int, text string) {
	padded := []byte(text + "\x00\x00\x00\x00")
	for i := 0; i <= len(text); i += 4 {
		a.store(address+i, int(binary.LittleEndian.Uint32(padded[i:])))
	}
}

// call makes a system call. It leaves in result what that returned, which is minus the error's number if it failed.
func (a *assembler) call(call systemCall, arguments ...operand) {
	for i, argument := range arguments {
		a.set(callArgument+register(i), argument)
	}
	a.set(callNumber, int(a.cpu.number(call)))
	a.emit(a.cpu.call())
	a.set(result, callResult)
}

func (a *assembler) label(name string) { a.labels[name] = len(a.code) }

func (a *assembler) jump(label string) { a.jumpIf(result, always, result, label) }

func (a *assembler) jumpIf(r register, is condition, value operand, label string) {
	other := a.inRegister(value)
	a.emit(a.cpu.branch(r, is, other, a.labels[label]-len(a.code)))
}
