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
	"syscall"

	"krikri/agent/executor"
	"krikri/internal/system/durable"
	"krikri/protocol/wire"
)

var recordFormat = wire.Format{Name: "journal-record", Version: 1}

const (
	journalFile = "journal"
	// A journal that has grown this far past its first record starts anew.
	journalLimit = 8 << 20
	headerSize   = 8
	// The file grows by zeros, this many at a time. A record that lands on them can
	// be flushed without a commit of the file system.
	journalStep = 64 << 10
)

// A record is one saved state. What it owes is readable without the release's key.
type record struct {
	Run   string          `cbor:"1,keyasint,omitempty"`
	Owed  []executor.Debt `cbor:"2,keyasint,omitempty"`
	State []byte          `cbor:"3,keyasint,omitempty"` // sealed
}

// journal is a file of records, each after its length and checksum. The first holds
// a whole state, and each later one what has changed. They count up to the first
// that is not whole, so a write that was cut short loses nothing.
type journal struct {
	dir, run   string
	box        cipher.AEAD
	owed       func() []executor.Debt
	suspend    func() error
	keepEvents func()

	file *os.File
	// first and end are where the first and the last record end, and size where the zeros do.
	first, end, size int64
}

func newSealer(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("cannot use the release's key for saved runs: %w", err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (j *journal) path() string { return filepath.Join(j.dir, journalFile) }

// read returns the whole records.
func (j *journal) read() (records []record) {
	data, _ := os.ReadFile(j.path())
	for len(data) >= headerSize {
		size, body := int(binary.BigEndian.Uint32(data)), data[headerSize:]
		var r record
		if size == 0 || size > len(body) || crc32.ChecksumIEEE(body[:size]) != binary.BigEndian.Uint32(data[4:]) ||
			recordFormat.Unmarshal(body[:size], &r) != nil {
			break
		}
		records, data = append(records, r), body[size:]
	}
	return records
}

// states opens records for executor.Restore, which refuses one that stays sealed.
func (j *journal) states(records []record) [][]byte {
	states := make([][]byte, len(records))
	for i, r := range records {
		states[i], _ = j.box.Open(nil, nil, r.State, nil)
	}
	return states
}

// Save implements executor.Journal.
func (j *journal) Save(state executor.State) error {
	if j.keepEvents != nil {
		j.keepEvents()
	}
	if err := j.Note(state); err != nil {
		return err
	}
	return j.explain(os.NewSyscallError("fdatasync", syscall.Fdatasync(int(j.file.Fd()))))
}

// Note implements executor.Journal.
func (j *journal) Note(state executor.State) error {
	whole := j.file == nil || j.end-j.first > journalLimit
	plain, err := state(whole)
	var body []byte
	if err == nil {
		body, err = recordFormat.Marshal(record{Run: j.run, Owed: j.owed(), State: j.box.Seal(nil, nil, plain, nil)})
	}
	if err != nil {
		return j.explain(err)
	}
	entry := binary.BigEndian.AppendUint32(make([]byte, 0, headerSize+len(body)), uint32(len(body)))
	entry = append(binary.BigEndian.AppendUint32(entry, crc32.ChecksumIEEE(body)), body...)
	if whole {
		return j.explain(j.start(entry))
	}
	return j.explain(j.add(entry))
}

// start replaces the file with one of a single entry.
func (j *journal) start(entry []byte) (err error) {
	j.close()
	if err := durable.WriteFile(j.path(), entry); err != nil {
		return err
	}
	j.first = int64(len(entry))
	j.end, j.size = j.first, j.first
	j.file, err = os.OpenFile(j.path(), os.O_WRONLY, 0)
	return err
}

func (j *journal) add(entry []byte) error {
	at := j.end
	if j.end += int64(len(entry)); j.end > j.size {
		entry, j.size = append(entry, make([]byte, journalStep)...), j.end+journalStep
	}
	_, err := j.file.WriteAt(entry, at)
	return err
}

// explain also closes the file after an error, since no change could be told from the record that failed.
func (j *journal) explain(err error) error {
	if err == nil {
		return nil
	}
	j.close()
	return fmt.Errorf("cannot record the run's progress: %w", err)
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
