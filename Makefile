# The folders under testdata that hold Go are named, as ./... leaves them out.
PACKAGES := ./... $(sort $(dir $(shell find . -path '*/testdata/*' -name '*.go' -not -path './.*')))
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
TESTFLAGS ?=
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

.PHONY: build demo test lint

build:
	CGO_ENABLED=0 go build -ldflags '-s -w -X github.com/galley/galley/engine.version=$(VERSION)' -o bin/galley ./cmd/galley

demo: build
	bin/galley plan demo --env docker --recipe-dir testdata/company_recipes --diff
	bin/galley run demo oracle

test:
	go test -timeout 30m $(TESTFLAGS) $(PACKAGES)

lint:
	$(GOLANGCI_LINT) run $(PACKAGES)
