package runner

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"krikri/agent/executor"
	"krikri/internal/durable"
	"krikri/protocol/wire"
)

var recordFormat = wire.Format{Name: "journal-record", Version: 1}

const (
	journalFile = "journal"
	// A journal that has grown past this is replaced by its next record.
	journalLimit = 8 << 20
	headerSize   = 8
)

// A record is one saved state. What it owes is readable without the release's key.
type record struct {
	Run   string          `cbor:"1,keyasint,omitempty"`
	Owed  []executor.Debt `cbor:"2,keyasint,omitempty"`
	State []byte          `cbor:"3,keyasint,omitempty"` // sealed
}

// journal is a file of records, each after its length and checksum. The last
// whole one counts, so a write that was cut short loses nothing.
type journal struct {
	dir, run   string
	box        cipher.AEAD
	owed       func() []executor.Debt
	suspend    func() error
	keepEvents func()
	file       *os.File
	size       int
}

func newSealer(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("cannot use the release's key for saved runs: %w", err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (j *journal) path() string { return filepath.Join(j.dir, journalFile) }

// last returns the last whole record, or nil.
func (j *journal) last() (last *record) {
	data, _ := os.ReadFile(j.path())
	var found []byte
	for len(data) >= headerSize {
		size, body := int(binary.BigEndian.Uint32(data)), data[headerSize:]
		if size == 0 || size > len(body) || crc32.ChecksumIEEE(body[:size]) != binary.BigEndian.Uint32(data[4:]) {
			break
		}
		found, data = body[:size], body[size:]
	}
	if found == nil || recordFormat.Unmarshal(found, &last) != nil {
		return nil
	}
	return last
}

// Save implements executor.Journal.
func (j *journal) Save(state []byte) error {
	if j.keepEvents != nil {
		j.keepEvents()
	}
	if err := j.Note(state); err != nil {
		return err
	}
	return j.explain(j.file.Sync())
}

// Note implements executor.Journal.
func (j *journal) Note(state []byte) error {
	body, err := recordFormat.Marshal(record{Run: j.run, Owed: j.owed(), State: j.box.Seal(nil, nil, state, nil)})
	if err != nil {
		return err
	}
	entry := binary.BigEndian.AppendUint32(make([]byte, 0, headerSize+len(body)), uint32(len(body)))
	entry = append(binary.BigEndian.AppendUint32(entry, crc32.ChecksumIEEE(body)), body...)
	if j.file != nil && j.size <= journalLimit {
		j.size += len(entry)
		if _, err = j.file.Write(entry); err != nil {
			j.close() // what follows a torn record could not be read
		}
		return j.explain(err)
	}
	j.close()
	if err := durable.WriteFile(j.path(), entry); err != nil {
		return j.explain(err)
	}
	j.size = len(entry)
	j.file, err = os.OpenFile(j.path(), os.O_WRONLY|os.O_APPEND, 0)
	return j.explain(err)
}

func (j *journal) explain(err error) error {
	if err != nil {
		return fmt.Errorf("cannot record the run's progress: %w", err)
	}
	return nil
}

// Suspend implements executor.Journal.
func (j *journal) Suspend() error {
	if j.suspend == nil {
		return nil
	}
	return j.suspend()
}

func (j *journal) close() {
	if j.file != nil {
		_ = j.file.Close()
		j.file = nil
	}
}

func (j *journal) remove() error {
	j.close()
	if err := os.Remove(j.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
