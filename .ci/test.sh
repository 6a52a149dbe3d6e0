#!/usr/bin/env bash
# Runs every test, most of them with the race detector. .ci/run sets the variables.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=.ci/steps.sh
. .ci/steps.sh

# The detector makes Go code four times as slow. These packages have slow tests and share nothing between goroutines.
plain=(
	./cmd/galley/internal/{compare,planview} ./engine/{plandiff,recipetest} ./engine/internal/{rows,wire}
	./engine/internal/formats/{pinchbench,questions,tabular,swebench/internal/testlog}
	./providers ./recipes ./starlib/{analysis,internal/datafile}
)
# The command's tests start galley a thousand times. Those that reach its own goroutines run again with the detector.
command=./cmd/galley
command_raced='TestASignal|TestATerminal|TestTaskShellIsARealTerminal|TestViewServes|TestEnvCreateTwice|TestScripts/^experiment$$'
raced=$(make -s packages | grep -vxFf <(go list "$command" "${plain[@]}") | xargs)

# GOGC is for Go's tools, and not for the tests. golangci-lint has run vet.
run() { GOGC=400 make test TESTED="$1" TESTFLAGS="-count=1 -vet=off -exec 'env -u GOGC' $2"; }
# Without GORACE, each galley that a test starts would sleep for a second as it exits.
race() { CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 run "$1" "-race $2"; }

the_rest() {
	step "without the race detector" run "$command ${plain[*]}" "-p 1"
	step "the command, with the race detector" race "$command" "-run '$command_raced'"
}

go build -o bin/gotest ./testdata/gotest # now, or both jobs would write it
in_background the_rest
# Many tests wait for a sandbox or a timeout, so more packages run at once than there are cores. Raising -parallel too
# would bring tests near galley's own time limits.
step "with the race detector" race "$raced" "-p $((2 * $(nproc)))"
await_background
