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
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

var (
	memoryFormat = wire.Format{Name: "run-memory", Version: 1}
	cacheFormat  = wire.Format{Name: "gate-cache", Version: 1}
	onceFormat   = wire.Format{Name: "once-records", Version: 1}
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
	// SealedOnce is once, sealed with the job's key, since it outlasts a release.
	SealedOnce  []byte               `cbor:"21,keyasint,omitempty"`
	FailedTasks executor.FailedTasks `cbor:"22,keyasint,omitzero"`

	cache peers.Cache
	once  executor.OnceRecords
	key   seal.Key
	path  string
	// isDamaged is set if there is a file, and it cannot be read.
	isDamaged bool
	box       cipher.AEAD
	// read, readCache and readOnce hold the documents as they are stored, so that a run which
	// changes none writes nothing.
	read, readCache, readOnce []byte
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

func loadMemory(dir string, box cipher.AEAD, key seal.Key) *memory {
	m := readMemory(dir)
	m.box = box
	m.readCache, _ = box.Open(nil, nil, m.Cache, nil)
	if cacheFormat.Unmarshal(m.readCache, &m.cache) != nil {
		m.cache = peers.Cache{}
	}
	m.key = key
	m.readOnce, _ = key.Open(m.SealedOnce)
	if onceFormat.Unmarshal(m.readOnce, &m.once) != nil || m.once == nil {
		m.once = executor.OnceRecords{}
	}
	return m
}

// Records implements executor.OnceStore.
func (m *memory) Records() executor.OnceRecords { return m.once }

// Flush implements executor.OnceStore.
func (m *memory) Flush() error {
	cache, cacheErr := cacheFormat.Marshal(m.cache)
	once, onceErr := onceFormat.Marshal(m.once)
	if err := errors.Join(cacheErr, onceErr); err != nil {
		return err
	}
	if !bytes.Equal(cache, m.readCache) {
		m.Cache = m.box.Seal(nil, nil, cache, nil)
		m.readCache = cache
	}
	if !bytes.Equal(once, m.readOnce) && len(m.once)+len(m.readOnce) > 0 {
		m.SealedOnce = m.key.Seal(once)
		m.readOnce = once
	}
	data, err := memoryFormat.Marshal(m)
	if err != nil || bytes.Equal(data, m.read) {
		return err
	}
	m.read = data
	return durable.WriteFile(m.path, data)
}
