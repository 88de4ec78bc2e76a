package txn

import (
	"slices"

	"github.com/faultline/faultline/history"
)

// maxLag is the most commits that a snapshot can be behind by.
const maxLag = 16

// A record is what a store holds for one key.
type record struct {
	// versions holds the committed values that a new snapshot could need, oldest first.
	versions []version
	// lock is the access that holds the key's lock, if any.
	lock *access
}

// A version is a value, and the time of its commit. A store's time is its count of commits.
type version struct {
	value history.Value
	time  int
}

func (r *record) latest() version { return r.versions[len(r.versions)-1] }

// at returns the version that was the latest at the given time.
func (r *record) at(time int) version {
	i := len(r.versions) - 1
	for r.versions[i].time > time {
		i--
	}
	return r.versions[i]
}

func (r *record) install(value history.Value, now int) {
	r.versions = append(r.versions, version{value, now})
	old := 0
	for r.versions[old+1].time <= now-maxLag {
		old++
	}
	r.versions = slices.Delete(r.versions, 0, old)
}
