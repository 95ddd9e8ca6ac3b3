.PHONY: all build install demo test test-quick test-hosts bench fuzz lint packages

# More flags for go test, such as -race.
TESTFLAGS ?=

PREFIX ?= /usr/local
VERSION ?= $(shell packaging/version)
BUILD = CGO_ENABLED=0 go build -ldflags '-X main.version=$(VERSION)' -o bin/ ./...

# This is all that install needs, so "make && sudo make install" runs Go only as yourself.
all: bin/share

bin/share: go.mod $(shell find agent controller internal modules packaging protocol pty -name testdata -prune -o -type f -print) \
		$(wildcard .git/logs/HEAD)
	$(BUILD)
	rm -rf $@ $@.new
	packaging/documents $@.new
	mv $@.new $@

build:
	$(BUILD)

install: all
	packaging/lay-out krikri-agent bin/krikri-agent bin/share '$(PREFIX)' '$(DESTDIR)'
	packaging/lay-out krikri-controller bin/krikri-controller bin/share '$(PREFIX)' '$(DESTDIR)'

demo:
	sh examples/demo

# The end-to-end tests build the programs, which Go's cache of results cannot see.
# On two cores the recorded cases take longer than Go's default of ten minutes.
test:
	go test -count=1 -timeout 40m $(TESTFLAGS) ./...

# The tests of each package, and a sample of the recorded cases in every way that they run.
test-quick:
	go test -short $(TESTFLAGS) $$(go list ./... | grep -v /e2e/)
	go test -short -count=1 $(TESTFLAGS) ./e2e/layout ./e2e/conformance

# These need root. They boot disposable systemd hosts, and install what that takes.
test-hosts: FILES = $(shell grep -rl '^//go:build hosts' --include='*_test.go' .)
test-hosts:
	go test -count=1 $(TESTFLAGS) -tags hosts -timeout 30m \
		-run "^($$(sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(FILES) | paste -sd '|'))$$" $(sort $(dir $(FILES)))

# As root. ANSIBLE names a virtual environment with ansible-core 2.19, and BENCH picks benchmarks by name.
BENCH ?= .
bench:
	go test -tags hosts -timeout 2h -run '^$$' -bench '$(BENCH)' -benchtime 1x ./e2e/bench -ansible '$(ANSIBLE)' $(BENCHFLAGS)

# Each fuzz target in turn. Their seeds alone are part of test.
FUZZTIME ?= 30s
fuzz:
	grep -ro '^func Fuzz[A-Za-z]*' --include='*_test.go' . | while IFS=' ' read -r file target; do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$${file%/*}" || exit; done

lint:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go mod tidy -diff
	go vet -tags hosts ./...
	golangci-lint run ./...
	ruff check --no-cache
	mypy --cache-dir /dev/null

packages:
	packaging/build dist
