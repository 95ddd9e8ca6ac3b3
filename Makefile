.PHONY: build demo test test-hosts bench fuzz lint packages

# More flags for go test, such as -race.
TESTFLAGS ?=

build:
	CGO_ENABLED=0 go build -o bin/ ./...

demo:
	sh examples/demo

# The end-to-end tests build the programs, which Go's cache of results cannot see.
test:
	go test -count=1 $(TESTFLAGS) ./...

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
	go vet -tags hosts ./...
	golangci-lint run ./...

packages:
	packaging/build dist
