// Package recipes holds galley's built-in recipes. They are an ordinary recipe package, tested as any other is:
//
//	galley recipe test recipes --cover
package recipes

import "embed"

// Files is the package's source.
//
//go:embed *.star
var Files embed.FS
