package store

import "runtime/debug"

// Version returns the version of Faultline in this program.
func Version() string {
	const path = "github.com/faultline/faultline"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == path && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
