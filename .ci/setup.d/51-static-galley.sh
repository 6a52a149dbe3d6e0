# shellcheck shell=bash
# The tests of local environments build a static galley. Compiling it first keeps that out of their time limit.
CGO_ENABLED=0 GOOS=linux go build -o /dev/null ./cmd/galley
