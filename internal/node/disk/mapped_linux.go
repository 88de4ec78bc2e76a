package disk

import "github.com/hanwen/go-fuse/v2/fuse"

// mappedWrites marks the writes of mapped pages as the kernel's own, which are never held or failed. A failure
// would lose pages that outlive a process on a real disk, and the next process to sync the file would hear of it.
//
// Older kernels send such a write with no caller. Newer ones name the thread that asked for the flush.
type mappedWrites struct{ fuse.RawFileSystem }

func (m mappedWrites) Writev(cancel <-chan struct{}, in *fuse.WriteIn, data [][]byte) (uint32, fuse.Status) {
	if in.WriteFlags&fuse.WRITE_CACHE != 0 {
		in.Pid = 0
	}
	return m.RawFileSystem.Writev(cancel, in, data)
}
