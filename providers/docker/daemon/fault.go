package daemon

import (
	"errors"
	"regexp"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/client"
	"google.golang.org/grpc/codes"

	"github.com/galley/galley/engine/plan"
)

// An engine hands on most of a registry's errors as text alone, and the containerd image store even drops their codes.
var (
	throttled = regexp.MustCompile(`(?i)toomanyrequests|too many requests|\b429\b|rate.?limit|rate exceeded|quota exceeded|retry-after`)
	passing   = regexp.MustCompile(`(?i)i/o timeout|Client\.Timeout|handshake timeout|timed out|deadline exceeded|connection reset|` +
		`\bEOF\b|temporary failure|server misbehaving|(status|code|HTTP|:):? 5\d\d\b|service unavailable|bad gateway`)
	refused = regexp.MustCompile(`(?i)not found|(manifest|name|blob) unknown|does not exist|unauthorized|denied|forbidden|\b40[0-5]\b|` +
		`authentication required|authorization failed|no basic auth|incorrect username|invalid |unsupported|not supported|` +
		`x509|HTTP response to HTTPS|no such host|connection refused|network is unreachable|no route to host|` +
		`cannot be used on this platform|does not (match|provide) the specified platform`)
	wantsLogin    = regexp.MustCompile(`(?i)unauthorized|denied|authentication required|authorization failed|no basic auth|incorrect username`)
	otherPlatform = regexp.MustCompile(`(?i)no matching manifest|no match for platform|no image found in (manifest list|image index)`)
	diskFull      = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded`)
	failedStep    = regexp.MustCompile(`did not complete successfully|executor failed running|while running runtime`)
	// quoted finds names, addresses and digests, which may hold any of the words above.
	quoted = regexp.MustCompile(`"[^"]*"|\S+/\S{2,}|sha256:\w+`)
)

// IsDiskFull reports whether a call failed for want of room on the engine's disk.
func IsDiskFull(err error) bool { return err != nil && diskFull.MatchString(err.Error()) }

func engineTrouble(err error) bool {
	solve, _ := errors.AsType[solveError](err)
	return client.IsErrConnectionFailed(err) || IsDiskFull(err) ||
		solve.status.Code() == codes.Unavailable || solve.status.Code() == codes.Canceled
}

// wording is an error's text without the names in it.
func wording(err error, names ...string) string {
	text := quoted.ReplaceAllString(err.Error(), "")
	for _, name := range names {
		text = strings.ReplaceAll(text, " "+name, " ")
	}
	return text
}

// pullFault takes a failure to be passing unless it is a known refusal: each registry words its pull limit in its own way.
func pullFault(err error, name string) *plan.Fault {
	if engineTrouble(err) {
		return &plan.Fault{Kind: plan.FaultProvider, Err: err, Transient: true}
	}
	text := wording(err, name)
	final := refused.MatchString(text) || otherPlatform.MatchString(text) ||
		cerrdefs.IsNotFound(err) || cerrdefs.IsUnauthorized(err) || cerrdefs.IsPermissionDenied(err) || cerrdefs.IsInvalidArgument(err)
	return &plan.Fault{Kind: plan.FaultImage, Err: err, Transient: !final || throttled.MatchString(text) || passing.MatchString(text)}
}

// buildFault takes a failure to be the Dockerfile's own unless it is known to pass.
func buildFault(err error) error {
	if engineTrouble(err) {
		return &plan.Fault{Kind: plan.FaultProvider, Err: err, Transient: true}
	}
	// A step that failed is quoted with its command and output, which may hold any words.
	text := wording(err)
	mayPass := !failedStep.MatchString(err.Error()) && !strings.Contains(text, "parse error") &&
		(throttled.MatchString(text) || passing.MatchString(text))
	return &plan.Fault{Kind: plan.FaultImage, Err: err, Transient: mayPass}
}
