package relay

import "encoding/binary"

// A channel's program starts one process at a time, each in a new session with pipes of its own, as an engine would.
// It speaks in the frames of frame.go:
//
//   - kindReady comes first, with [channelMark] and the program's pid.
//   - galley sends an order, as kindData. That hangs up on the last process, if its output has not ended.
//   - kindOpen says that the process is about to start. Until then, it is sure not to have run.
//   - kindFailed, before or after that, says that it will not start. The program then exits.
//   - kindData carries the process's output, and kindEnd its wait status once that has ended.
//
// The program blocks every signal that it can. Unless it has said kindFailed, it exits only when its streams are lost.

// channelMark tells a channel's first frame from whatever a shell or an engine printed before it.
const channelMark = 0x796c6167

// maxOrder is the most that a process's arguments and input may take together.
const maxOrder = 256 << 10

// The channel's memory.
const (
	// Four pollfds: the program's own input, and its ends of the process's output, errors and input.
	watchOrders = variables
	watchOutput = watchOrders + 8
	watchErrors = watchOutput + 8
	watchInput  = watchErrors + 8

	// Three pipes: the end to read, then the end to write.
	inputPipe  = watchInput + 8
	outputPipe = inputPipe + 8
	errorsPipe = outputPipe + 8

	pause      = errorsPipe + 8 // a timespec
	allSignals = pause + 16
	firstMask  = allSignals + 8
	waitStatus = firstMask + 8
	execFailed = waitStatus + 4
	firstPrint = execFailed + 4 // what takeFingerprint gave at the start
	orderEnd   = firstPrint + 4
	rootName   = orderEnd + 4
	passwdName = rootName + 4
	groupName  = passwdName + 12
	looked     = groupName + 16 // what takeFingerprint reads, of which a struct stat is the largest

	channelFrame = looked + 144
	channelData  = channelFrame + headerSize

	// An order is the address of the input that is still to be written, argv, argv's text, and the input.
	order      = channelData + maxData + 4
	orderInput = order
	orderArgv  = order + 8
	channelEnd = order + maxOrder
)

// The channel's registers.
const (
	child = listenerFD // the process's pid, or 0 once its status has been sent
	envp  = pollerFD
)

// newOrder returns the frame that has the program start a process.
func newOrder(argv []string, input []byte) []byte {
	start := orderArgv + 8*(len(argv)+1)
	var pointers, text []byte
	for _, arg := range argv {
		pointers = binary.LittleEndian.AppendUint64(pointers, uint64(start+len(text)))
		text = append(append(text, arg...), 0)
	}
	inputAt := start + len(text)
	frame := header{kind: kindData, n: int32(inputAt + len(input) - order)}.append(nil)
	frame = binary.LittleEndian.AppendUint64(frame, uint64(inputAt))
	frame = binary.LittleEndian.AppendUint64(append(frame, pointers...), 0)
	return append(append(frame, text...), input...)
}

func channelProgram(cpu processor) []byte {
	code := assemble(cpu, func(a *assembler) {
		writeEntry(a)
		writeChannelStart(a)
		writeCarry(a)
		writeOrder(a)
		writeSpawn(a)
	})
	return executable(cpu, code, channelEnd-variables)
}

func writeChannelStart(a *assembler) {
	// Without this, any process of the same user could open the program's streams under /proc, to read the orders or
	// to forge what later commands print. A process loses the setting as it starts.
	a.call(sysPrctl, prSetDumpable, 0, 0, 0, 0)
	a.store(allSignals, -1)
	a.store(allSignals+4, -1)
	a.call(sysSigmask, sigSetmask, allSignals, firstMask, 8)
	a.environment(envp)
	a.set(child, 0)
	for _, descriptor := range []int{watchOutput, watchErrors, watchInput, inputPipe} {
		a.store(descriptor, -1)
	}
	a.storeText(rootName, "/")
	a.storeText(passwdName, "/etc/passwd")
	a.storeText(groupName, "/etc/group")
	takeFingerprint(a)
	a.store(firstPrint, fd)
	a.call(sysGetpid)
	setFrame(a, kindReady, channelMark, result)

	a.label("tell")
	sendFrame(a, "telling", 0)
}

// takeFingerprint leaves in fd a number that changes once a process of this program's would differ from one of the
// engine's. The engine looks up the user's groups and home each time, and gives none of what a command may have set for
// this program with renice, ionice, chrt, taskset or prlimit.
func takeFingerprint(a *assembler) {
	a.set(fd, 0)
	mix := func(addresses ...int) {
		a.add(fd, result)
		for _, address := range addresses {
			a.load(count, address)
			a.add(fd, count)
			a.store(address, 0) // in case the next call fails
		}
	}
	for _, name := range []int{passwdName, groupName} {
		a.call(sysStat, atFdcwd, name, looked, 0)
		mix(looked+statCtime, looked+statCtime+8)
	}
	a.call(sysGetpriority, 0, 0)
	mix()
	a.call(sysIoprioGet, ioprioProcess, 0)
	mix()
	a.call(sysGetscheduler, 0)
	mix()
	a.call(sysGetaffinity, 0, 128, looked)
	mix(looked, looked+4)
	for limit := range rlimitCount {
		a.call(sysPrlimit, 0, limit, 0, looked)
		mix(looked, looked+8)
	}
	a.store(looked, fd) // which cuts it to the size of a variable
	a.load(fd, looked)
}

// writeCarry waits for an order, and meanwhile carries the process's streams.
func writeCarry(a *assembler) {
	a.label("wait")
	a.set(count, 0) // no timeout
	a.jumpIf(child, equal, 0, "poll")
	a.load(fd, watchOutput)
	a.load(result, watchErrors)
	a.add(fd, result)
	a.jumpIf(fd, unequal, -2, "poll")
	a.call(sysWait, child, waitStatus, wNohang, 0)
	a.jumpIf(result, equal, 0, "exiting")
	a.set(child, 0)
	a.load(result, waitStatus)
	setFrame(a, kindEnd, 0, result)
	a.jump("tell")

	// A process closes its streams a moment before it has a status. To block until then could hold up the next order.
	a.label("exiting")
	a.store(pause+8, 100_000)
	a.set(count, pause)

	a.label("poll")
	for _, watched := range []int{watchOrders, watchOutput, watchErrors} {
		a.store(watched+4, pollIn)
	}
	a.store(watchInput+4, pollOut)
	a.call(sysPoll, watchOrders, 4, count, 0, 8)
	a.jumpIf(result, equal, -eInval, "killed") // a command has lowered its limit on open files
	unlessReady(a, watchOrders, "output")
	a.jump("order")

	writeForward(a, "output", watchOutput, stdout, "errors")
	writeForward(a, "errors", watchErrors, stderr, "input")

	a.label("input")
	unlessReady(a, watchInput, "wait")
	a.load(cursor, orderInput)
	a.load(count, orderEnd)
	a.subtract(count, cursor)
	a.call(sysWrite, fd, cursor, count)
	a.jumpIf(result, below, 0, "wait")
	a.add(cursor, result)
	a.store(orderInput, cursor)
	a.jumpIf(result, below, count, "wait")
	closeAt(a, watchInput)
	a.jump("wait")
}

// unlessReady jumps if a pollfd has no event, and otherwise leaves its descriptor in fd.
func unlessReady(a *assembler, watched int, label string) {
	a.load(result, watched+4) // the events that came are its upper half
	a.jumpIf(result, atMost, 0xffff, label)
	a.load(fd, watched)
}

// writeForward sends galley what has come on one of the process's streams.
func writeForward(a *assembler, label string, watched, stream int, next string) {
	a.label(label)
	unlessReady(a, watched, next)
	a.call(sysRead, fd, channelData, maxData)
	a.jumpIf(result, above, 0, label+" came")
	closeAt(a, watched)
	a.jump(next)

	a.label(label + " came")
	setFrame(a, kindData, stream, result)
	sendFrame(a, "sending "+label, result)
}

// writeOrder reads an order, and lets go of the last process.
func writeOrder(a *assembler) {
	a.label("order")
	a.set(cursor, channelFrame)
	a.set(count, headerSize)
	transfer(a, "reading a header", sysRead, stdin)
	a.load(count, channelFrame+nOffset)
	a.jumpIf(count, above, maxOrder, "exit")
	a.set(cursor, order)
	transfer(a, "reading an order", sysRead, stdin)
	a.store(orderEnd, cursor)

	for _, descriptor := range []int{watchOutput, watchErrors, watchInput, inputPipe} {
		closeAt(a, descriptor)
	}
	a.label("reap")
	a.call(sysWait, -1, 0, wNohang, 0)
	a.jumpIf(result, above, 0, "reap")

	takeFingerprint(a)
	a.load(result, firstPrint)
	a.jumpIf(fd, unequal, result, "failed")
	setFrame(a, kindOpen, 0, 0)
	sendFrame(a, "opening", 0)
}

// writeSpawn starts the order's process. The program keeps both ends of its input, so that no write meets a broken pipe.
func writeSpawn(a *assembler) {
	for _, pipe := range []int{inputPipe, outputPipe, errorsPipe} {
		a.call(sysPipe, pipe, oCloexec)
		a.jumpIf(result, below, 0, "failed")
	}
	a.call(sysClone, cloneVM|cloneVfork|sigChld, 0, 0, 0, 0)
	a.jumpIf(result, below, 0, "failed")
	a.jumpIf(result, above, 0, "started")

	a.call(sysSetsid)
	a.call(sysSigmask, sigSetmask, firstMask, 0, 8)
	for stream, end := range []int{stdin: inputPipe, stdout: outputPipe + 4, stderr: errorsPipe + 4} {
		a.load(fd, end)
		a.call(sysDup, fd, stream, 0)
	}
	a.load(fd, orderArgv)
	a.call(sysExecve, fd, orderArgv, envp)
	a.store(execFailed, 1) // the parent shares this memory
	a.call(sysExit, 127)

	a.label("started")
	a.set(child, result)
	a.load(result, execFailed)
	a.jumpIf(result, unequal, 0, "failed")
	a.call(sysChdir, rootName)
	closeAt(a, outputPipe+4)
	closeAt(a, errorsPipe+4)
	for _, move := range [][2]int{{outputPipe, watchOutput}, {errorsPipe, watchErrors}, {inputPipe + 4, watchInput}} {
		a.load(fd, move[0])
		a.store(move[1], fd)
	}
	a.call(sysFcntl, fd, fSetfl, oNonblock)
	a.jump("wait")

	a.label("failed")
	setFrame(a, kindFailed, 0, 0)
	sendFrame(a, "failing", 0)
	a.label("exit")
	a.call(sysExit, endedStatus)
	a.label("killed")
	a.call(sysExit, killedStatus)
}

// closeAt closes the descriptor that is stored at an address, if there is one.
func closeAt(a *assembler, address int) {
	a.load(fd, address)
	a.call(sysClose, fd)
	a.store(address, -1)
}

func setFrame(a *assembler, k kind, conn int, n operand) {
	a.store(channelFrame+kindOffset, k)
	a.store(channelFrame+connOffset, conn)
	a.store(channelFrame+nOffset, n)
}

// sendFrame writes the header, and size bytes of data.
func sendFrame(a *assembler, label string, size operand) {
	a.set(count, size)
	a.add(count, headerSize)
	a.set(cursor, channelFrame)
	transfer(a, label, sysWrite, stdout)
}
