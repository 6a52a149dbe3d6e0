# The folders under testdata that hold Go are named, as ./... leaves them out.
PACKAGES := ./... $(sort $(dir $(shell find . -path '*/testdata/*' -name '*.go' -not -path './.*')))
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
TESTFLAGS ?=
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
BIN = bin/galley
DIST = dist
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# docs/architecture.md says what each flag saves. They are quoted so that GOFLAGS can hold them too.
GCFLAGS ?= -dwarf=false
BUILDFLAGS = -trimpath -tags=grpcnotrace '-gcflags=all=$(GCFLAGS)' '-gcflags=github.com/anthropics/...=$(GCFLAGS) -l'

.PHONY: version flags build dist demo bench test packages lint

build:
	CGO_ENABLED=0 go build $(BUILDFLAGS) -ldflags '-s -w -X github.com/galley/galley/engine.version=$(VERSION)' -o '$(BIN)' ./cmd/galley

version:
	@echo '$(VERSION)'

flags:
	@echo "$(BUILDFLAGS)"

dist:
	sh .ci/dist.sh '$(DIST)' '$(VERSION)' $(PLATFORMS)

demo: build
	bin/galley plan demo --env docker --recipe-dir testdata/company_recipes --diff
	bin/galley run demo oracle

# docs/performance.md describes it. PEERS= measures galley alone.
PEERS ?= .cache/peers
bench: build
	$(if $(PEERS),bash testdata/bench/peers.sh '$(PEERS)')
	go run ./testdata/bench -peers '$(PEERS)' $(BENCHFLAGS)

# The slowest packages start first, so that none of them is left to run alone at the end.
SLOWEST := ./cmd/galley ./engine ./engine/internal/agents/command ./engine/internal/formats/harbor \
	./engine/internal/formats/swebench ./providers/docker ./providers/kubernetes ./providers/daytona
TESTED ?= $(SLOWEST) $(PACKAGES)
test:
	@CGO_ENABLED=0 go build -o bin/gotest ./testdata/gotest
	bin/gotest -timeout 30m $(TESTFLAGS) $(TESTED)

packages:
	@go list $(TESTED)

lint:
	$(GOLANGCI_LINT) run $(PACKAGES)
