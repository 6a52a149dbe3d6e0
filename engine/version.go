package engine

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// version is set by the linker in a release build.
var version string

// Version returns the version of galley that this program holds.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		for _, module := range append(info.Deps, &info.Main) {
			if strings.HasSuffix(module.Path, "/galley") && module.Version != "(devel)" {
				return cmp.Or(module.Version, "devel")
			}
		}
	}
	return cmp.Or(version, "devel")
}
