package relay

import "encoding/binary"

var sysStatfs = systemCall{137, 43}

// Disk returns the size of the disk that holds the program's container, and what is free there.
func (r *Remote) Disk() (bytes, freeBytes, freeInodes int64, err error) {
	found, err := r.do(callOf(sysStatfs, []byte("/\x00"), buffer, buffer).wanting(56))
	if err != nil {
		return 0, 0, 0, err
	}
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(found.data[8*i:])) }
	blockSize, blocks, freeBlocks, inodes, freeInodes := field(1), field(2), field(4), field(5), field(6)
	if inodes == 0 { // Btrfs makes them as it needs them
		freeInodes = freeBlocks
	}
	return blocks * blockSize, freeBlocks * blockSize, freeInodes, nil
}
