package relay

import "math/bits"

// The program's memory.
const (
	address     = variables       // a sockaddr_in
	addressSize = address + 16    // its size
	one         = addressSize + 8 // a socket option's "yes"
	limits      = one + 8         // an rlimit
	sendTime    = limits + 16     // a timeval
	waitTime    = sendTime + 16   // epoll's timeout
	event       = waitTime + 8    // an epoll_event
	frame       = event + 16      // a frame on its way in or out
	data        = frame + headerSize
	credits     = data + maxData // each descriptor's, in four bytes
	memoryEnd   = credits + 4*maxDescriptors

	// eventFD lies in the event's own data on both processors, though only one of them pads the struct.
	eventFD = event + 8
)

// sendSeconds is how long a client that does not read may hold up the others, before it is dropped.
const sendSeconds = 5

// endedStatus is the program's exit status. It is not 0, which Kubernetes also reports for a lost connection.
const endedStatus = 3

// program returns the executable that listens on a port, or on any if that is 0.
func program(cpu processor, port uint16) []byte {
	code := assemble(cpu, func(a *assembler) {
		writeEntry(a)
		writeStart(a, port)
		writeLoop(a)
		writeAccept(a)
		writeReceive(a)
		writeReport(a)
		writeObey(a)
	})
	return executable(cpu, code, memoryEnd-variables)
}

// writeEntry begins a program that start.sh runs. Its argument is its own file, which it removes. With none it only
// exits with 0, to show that it can be run.
func writeEntry(a *assembler) {
	a.firstArgument(cursor)
	a.jumpIf(cursor, unequal, 0, "start")
	a.call(sysExit, 0)

	a.label("start")
	a.call(sysUnlinkat, atFdcwd, cursor, 0)
	a.call(sysFcntl, stdin, fSetfl, 0) // both must block, however the provider made them
	a.call(sysFcntl, stdout, fSetfl, 0)
}

func writeStart(a *assembler, port uint16) {
	a.store(limits, maxDescriptors)
	a.store(limits+8, maxDescriptors)
	a.call(sysPrlimit, 0, rlimitNofile, limits, 0) // if it fails, the limit is lower already
	a.store(one, 1)
	a.store(sendTime, sendSeconds)
	a.store(waitTime, -1)
	a.store(address, afInet|int(bits.ReverseBytes16(port))<<16)
	a.store(address+4, 127|1<<24)
	a.store(addressSize, 16)

	must := func(call systemCall, arguments ...operand) {
		a.call(call, arguments...)
		a.jumpIf(result, below, 0, "failed")
	}
	must(sysEpollCreate, 0)
	a.set(pollerFD, result)
	must(sysSocket, afInet, sockStream|sockNonblock, 0)
	a.set(listenerFD, result)
	must(sysSetsockopt, listenerFD, solSocket, soReuseaddr, one, 4) // the last program's connections may linger
	must(sysBind, listenerFD, address, 16)
	must(sysListen, listenerFD, maxDescriptors)
	must(sysGetsockname, listenerFD, address, addressSize)
	watch(a, listenerFD)
	watch(a, stdin)
	a.jumpIf(result, below, 0, "failed")
	a.load(count, address)
	report(a, kindReady, count)

	a.label("failed")
	a.store(frame+kindOffset, kindFailed)
	a.store(frame+nOffset, result)
	a.call(sysWrite, stdout, frame, headerSize)
	a.label("exit")
	a.call(sysExit, endedStatus)
}

// writeLoop takes one event at a time, so that none is stale. epoll gives the descriptors that are ready turns.
func writeLoop(a *assembler) {
	a.label("accept again")
	watch(a, listenerFD)
	a.store(waitTime, -1)

	a.label("wait")
	a.load(count, waitTime)
	a.call(sysEpollWait, pollerFD, event, 1, count, 0, 8)
	a.jumpIf(result, atMost, 0, "accept again")
	a.load(fd, eventFD)
	a.jumpIf(fd, equal, stdin, "obey")
	a.jumpIf(fd, equal, listenerFD, "accept")
	a.jump("receive")
}

func writeAccept(a *assembler) {
	a.label("accept")
	a.call(sysAccept, listenerFD, 0, 0, 0)
	a.jumpIf(result, equal, -eAgain, "wait")
	a.jumpIf(result, below, 0, "out of descriptors")
	a.set(fd, result)
	a.call(sysSetsockopt, fd, ipprotoTCP, tcpNodelay, one, 4)
	a.call(sysSetsockopt, fd, solSocket, soSndtimeo, sendTime, 16)
	findCredit(a)
	a.store(cursor, window)
	watch(a, fd)
	report(a, kindOpen, 0)

	// The listener would stay ready, so it is left alone until a connection closes or a quiet second passes.
	a.label("out of descriptors")
	unwatch(a, listenerFD)
	a.store(waitTime, 1000)
	a.jump("wait")
}

// writeReceive passes on what the client at fd has sent.
func writeReceive(a *assembler) {
	a.label("receive")
	a.call(sysRecvfrom, fd, data, maxData, msgDontwait, 0, 0)
	a.jumpIf(result, equal, -eAgain, "wait")
	a.jumpIf(result, atMost, 0, "client ended")
	a.set(count, result)
	findCredit(a)
	a.load(result, cursor)
	a.subtract(result, count)
	a.store(cursor, result)
	a.jumpIf(result, above, 0, "pass on")
	unwatch(a, fd)

	a.label("pass on")
	a.store(frame+kindOffset, kindData)
	a.store(frame+nOffset, count)
	a.add(count, headerSize)
	a.jump("report")

	a.label("client ended")
	unwatch(a, fd)
	report(a, kindEnd, 0)
}

// report sends galley a frame about fd that has no data, and goes back to waiting.
func report(a *assembler, k kind, n operand) {
	a.store(frame+kindOffset, k)
	a.store(frame+nOffset, n)
	a.set(count, headerSize)
	a.jump("report")
}

// writeReport sends galley the count bytes of a frame about fd.
func writeReport(a *assembler) {
	a.label("report")
	a.store(frame+connOffset, fd)
	a.set(cursor, frame)
	transfer(a, "writing", sysWrite, stdout)
	a.jump("wait")
}

// writeObey reads one of galley's frames, and does as it says.
func writeObey(a *assembler) {
	a.label("obey")
	a.set(cursor, frame)
	a.set(count, headerSize)
	transfer(a, "reading a header", sysRead, stdin)
	a.load(result, frame+kindOffset)
	a.load(fd, frame+connOffset)
	a.load(count, frame+nOffset)
	a.jumpIf(result, equal, kindData, "send")
	a.jumpIf(result, equal, kindCredit, "credit")
	a.jumpIf(result, equal, kindEnd, "end")
	a.jumpIf(result, unequal, kindClose, "exit")
	a.call(sysClose, fd)
	a.jump("accept again")

	a.label("end")
	a.call(sysShutdown, fd, shutWr)
	a.jump("wait")

	a.label("credit")
	findCredit(a)
	a.load(result, cursor)
	a.add(result, count)
	a.store(cursor, result)
	a.jumpIf(result, atMost, 0, "wait")
	watch(a, fd)
	a.jump("wait")

	a.label("send")
	a.jumpIf(count, above, maxData, "exit")
	transfer(a, "reading data", sysRead, stdin) // the header has left cursor at data
	a.load(count, frame+nOffset)
	a.call(sysSendto, fd, data, count, msgNosignal, 0, 0)
	a.jumpIf(result, equal, count, "wait")
	a.call(sysShutdown, fd, shutRdwr) // so that the frames behind this one fail at once
	report(a, kindBroken, 0)
}

// transfer reads or writes all count bytes at cursor. It exits if it cannot, as galley has then gone.
func transfer(a *assembler, label string, call systemCall, stream int) {
	a.label(label)
	a.call(call, stream, cursor, count)
	a.jumpIf(result, atMost, 0, "exit")
	a.add(cursor, result)
	a.subtract(count, result)
	a.jumpIf(count, above, 0, label)
}

// findCredit points cursor at fd's credit.
func findCredit(a *assembler) {
	a.set(cursor, fd)
	a.add(cursor, cursor)
	a.add(cursor, cursor)
	a.add(cursor, credits)
}

// watch has epoll tell when a descriptor can be read. To watch one twice does no harm.
func watch(a *assembler, descriptor operand) {
	a.store(event, epollIn)
	a.store(eventFD, descriptor)
	a.call(sysEpollControl, pollerFD, epollCtlAdd, descriptor, event)
}

func unwatch(a *assembler, descriptor register) {
	a.call(sysEpollControl, pollerFD, epollCtlDel, descriptor, event)
}
