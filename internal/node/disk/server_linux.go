package disk

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Mount mounts a disk on dir, and returns the device on which a [Server] is to serve it. It opens
// the device itself, since children would inherit go-fuse's, and keep a dead server's requests waiting.
func Mount(dir string) (*os.File, error) {
	const path = "/dev/fuse"
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w; to allow it: sudo modprobe fuse && sudo chmod a+rw %[1]s, "+
			"or give a container --device %[1]s", path, err)
	}
	device := os.NewFile(uintptr(fd), path)
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d,allow_other,default_permissions", fd, os.Geteuid(), os.Getegid())
	if err := syscall.Mount("faultline", dir, "fuse", syscall.MS_NOSUID|syscall.MS_NODEV, options); err != nil {
		return nil, errors.Join(fmt.Errorf("mounting FUSE: %w", err), device.Close())
	}
	return device, nil
}

// Unmount does not wait for the server.
func Unmount(dir string) error { return syscall.Unmount(dir, syscall.MNT_DETACH) }

// Flush has the kernel hand over the pages that were written through a mapping.
func Flush(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}

// A Server serves one mount. Its methods are remote calls.
type Server struct {
	// Device is the descriptor from [Mount].
	Device  int
	journal *journal
	watcher *watcher
	faults  *faultSet
}

// Serve begins to serve the files that are in a real folder. Until Sync, all counts as synced.
func (s *Server) Serve(dir string, _ *struct{}) (err error) {
	syscall.Umask(0) // the caller's own has been applied
	s.journal, err = newJournal(dir + ".trash")
	if err != nil {
		return err
	}
	loopback, err := fs.NewLoopbackRoot(dir)
	if err != nil {
		return err
	}
	s.faults = newFaultSet()
	s.watcher = newWatcher(s.faults)
	root := &node{LoopbackNode: loopback.(*fs.LoopbackNode), journal: s.journal, watcher: s.watcher, faults: s.faults}
	root.RootData.RootNode = root
	cached := time.Minute // nothing else changes the files
	files := fs.NewNodeFS(root, &fs.Options{AttrTimeout: &cached, EntryTimeout: &cached, NullPermissions: true})
	server, err := fuse.NewServer(mappedWrites{files}, fmt.Sprint("/dev/fd/", s.Device), &fuse.MountOptions{
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		DisableXAttrs:        true,
		// By default the kernel drops a file's cache when it sees a new mtime, even a page that is on its way
		// here. A reader then fetches the old page, and that stays in the cache after the write has returned.
		ExplicitDataCacheControl: true,
	})
	if err == nil {
		go server.Serve()
	}
	return err
}

// Sync has everything so far count as synced.
func (s *Server) Sync(_ struct{}, _ *struct{}) error { return s.journal.syncAll() }

// LosePower takes back what was not synced. The disk must be unmounted, and is served no more.
func (s *Server) LosePower(o Outage, lost *Lost) (err error) {
	*lost, err = s.journal.rollBack(o)
	return err
}

// Watch replaces the last Watch. A call that is held for a trigger which w lacks goes on.
func (s *Server) Watch(w Watch, _ *struct{}) error {
	s.watcher.set(w)
	return nil
}

// Calls returns the calls that have yet to be reported. It first waits for a trigger to fire, for up to wait.
func (s *Server) Calls(wait time.Duration, calls *[]Call) error {
	*calls = s.watcher.take(wait)
	return nil
}

// Hurry has Calls return at once.
func (s *Server) Hurry(_ struct{}, _ *struct{}) error {
	s.watcher.wake()
	return nil
}

// SaveWatch ends the watch, and returns its state.
func (s *Server) SaveWatch(_ struct{}, state *WatchState) error {
	*state = s.watcher.swap(WatchState{})
	return nil
}

// RestoreWatch goes on with another server's watch.
func (s *Server) RestoreWatch(state WatchState, _ *struct{}) error {
	s.watcher.swap(state)
	return nil
}

// AddFault sets a fault, in place of any of its kind.
func (s *Server) AddFault(f FaultState, _ *struct{}) error {
	s.faults.add(f)
	return nil
}

// RemoveFault ends the fault of a kind, and returns what it did. The calls that it stalls go on.
func (s *Server) RemoveFault(kind string, state *FaultState) error {
	*state = s.faults.remove(kind)
	return nil
}

// Faults returns the faults that are set, by their kinds.
func (s *Server) Faults(_ struct{}, states *map[string]FaultState) error {
	*states = s.faults.states()
	return nil
}
