package relay

// Linux's own numbers. Package syscall has those of the machine that galley is built for, which may be a Mac.

// A systemCall has a number on each processor.
type systemCall struct{ amd64, arm64 int32 }

var (
	sysAccept       = systemCall{288, 242} // accept4
	sysBind         = systemCall{49, 200}
	sysChdir        = systemCall{80, 49}
	sysClone        = systemCall{56, 220}
	sysClose        = systemCall{3, 57}
	sysConnect      = systemCall{42, 203}
	sysDup          = systemCall{292, 24} // dup3
	sysEpollCreate  = systemCall{291, 20} // epoll_create1
	sysEpollControl = systemCall{233, 21}
	sysEpollWait    = systemCall{281, 22} // epoll_pwait
	sysExecve       = systemCall{59, 221}
	sysExit         = systemCall{231, 94} // exit_group
	sysFcntl        = systemCall{72, 25}
	sysFtruncate    = systemCall{77, 46}
	sysGetaffinity  = systemCall{204, 123} // sched_getaffinity
	sysGetpid       = systemCall{39, 172}
	sysGetpriority  = systemCall{140, 141}
	sysGetscheduler = systemCall{145, 120} // sched_getscheduler
	sysGetsockname  = systemCall{51, 204}
	sysIoctl        = systemCall{16, 29}
	sysIoprioGet    = systemCall{252, 31}
	sysListen       = systemCall{50, 201}
	sysOpenat       = systemCall{257, 56}
	sysPipe         = systemCall{293, 59} // pipe2
	sysPoll         = systemCall{271, 73} // ppoll
	sysPrctl        = systemCall{157, 167}
	sysPrlimit      = systemCall{302, 261}
	sysRead         = systemCall{0, 63}
	sysRecvfrom     = systemCall{45, 207}
	sysSendto       = systemCall{44, 206}
	sysSetsid       = systemCall{112, 157}
	sysSetsockopt   = systemCall{54, 208}
	sysShutdown     = systemCall{48, 210}
	sysSigmask      = systemCall{14, 135} // rt_sigprocmask
	sysSocket       = systemCall{41, 198}
	sysStat         = systemCall{262, 79} // newfstatat
	sysUnlinkat     = systemCall{263, 35}
	sysWait         = systemCall{61, 260} // wait4
	sysWrite        = systemCall{1, 64}
)

// These are the same on both.
const (
	stdin, stdout, stderr = 0, 1, 2

	afInet        = 2
	afInet6       = 10
	afNetlink     = 16
	atFdcwd       = -100
	cloneVfork    = 0x4000
	cloneVM       = 0x100
	eAddrInUse    = 98
	eAgain        = 11
	eAlready      = 114
	eInProgress   = 115
	eInval        = 22
	eIsConn       = 106
	epollCtlAdd   = 1
	epollCtlDel   = 2
	epollEdge     = 1 << 31
	epollOut      = 4
	epollIn       = 1
	fSetfl        = 4
	ioprioProcess = 1
	ipprotoTCP    = 6
	msgDontwait   = 0x40
	msgNosignal   = 0x4000
	oCloexec      = 0x80000
	oNonblock     = 0x800
	oRdwr         = 2
	oWronly       = 1
	pollIn        = 1
	pollOut       = 4
	prSetDumpable = 4
	rlimitCount   = 16
	rlimitNofile  = 7
	shutRdwr      = 2
	shutWr        = 1
	sigChld       = 17
	sigSetmask    = 2
	sockDgram     = 2
	sockNonblock  = 0x800
	sockStream    = 1
	solSocket     = 1
	soReuseaddr   = 2
	soSndtimeo    = 21
	statCtime     = 104 // where a struct stat has the seconds of its ctime, which the nanoseconds follow
	tcpNodelay    = 1
	wNohang       = 1
)
