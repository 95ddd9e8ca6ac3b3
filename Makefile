.PHONY: build demo test test-hosts lint packages

# More flags for go test, such as -race.
TESTFLAGS ?=

build:
	CGO_ENABLED=0 go build -o bin/ ./...

demo:
	sh examples/demo

test:
	go test $(TESTFLAGS) ./...

# These need root. They boot disposable systemd hosts, and install what that takes.
test-hosts:
	go test $(TESTFLAGS) -tags hosts -timeout 30m -run 'Host' $$(grep -rl '^//go:build hosts' --include='*_test.go' . | xargs dirname | sort -u)

lint:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go vet -tags hosts ./...
	golangci-lint run ./...

packages:
	packaging/build dist
