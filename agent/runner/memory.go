package runner

import (
	"bytes"
	"crypto/cipher"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"krikri/agent/executor"
	"krikri/agent/peers"
	"krikri/internal/system/durable"
	"krikri/protocol/wire"
)

var (
	memoryFormat = wire.Format{Name: "run-memory", Version: 1}
	cacheFormat  = wire.Format{Name: "gate-cache", Version: 1}
)

// memory is what one run of an assignment leaves for the next. If it is damaged,
// the next starts with none, and with its pending handlers lost.
type memory struct {
	// SealedHandlers holds the pending handlers, sealed with the job's key. PlainHandlers is only read.
	PlainHandlers  []executor.PendingHandler `cbor:"1,keyasint,omitempty"`
	SealedHandlers []byte                    `cbor:"20,keyasint,omitempty"`
	// RebootStreak counts the runs in a row of release Sequence that rebooted.
	Sequence     uint64 `cbor:"2,keyasint,omitempty"`
	RebootStreak int    `cbor:"3,keyasint,omitempty"`
	// Cache is cache, sealed with the release's key.
	Cache []byte `cbor:"4,keyasint,omitempty"`

	cache peers.Cache
	path  string
	// isDamaged is set if there is a file, and it cannot be read.
	isDamaged bool
	box       cipher.AEAD
	// read and readCache hold the two documents as they were found, so that a run which
	// changes neither writes nothing.
	read, readCache []byte
}

// readMemory returns the memory without its cache, which only the release's key opens.
func readMemory(dir string) *memory {
	path := filepath.Join(dir, "memory")
	data, err := os.ReadFile(path)
	m := &memory{path: path, read: data}
	if err != nil || memoryFormat.Unmarshal(data, m) != nil {
		return &memory{path: path, isDamaged: !errors.Is(err, fs.ErrNotExist)}
	}
	return m
}

func loadMemory(dir string, box cipher.AEAD) *memory {
	m := readMemory(dir)
	m.box = box
	m.readCache, _ = box.Open(nil, nil, m.Cache, nil)
	if cacheFormat.Unmarshal(m.readCache, &m.cache) != nil {
		m.cache = peers.Cache{}
	}
	return m
}

func (m *memory) store() error {
	cache, err := cacheFormat.Marshal(m.cache)
	if err != nil {
		return err
	}
	if !bytes.Equal(cache, m.readCache) {
		m.Cache = m.box.Seal(nil, nil, cache, nil)
	}
	data, err := memoryFormat.Marshal(m)
	if err != nil || bytes.Equal(data, m.read) {
		return err
	}
	return durable.WriteFile(m.path, data)
}
