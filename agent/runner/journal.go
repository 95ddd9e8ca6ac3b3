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

// A record is one saved state. Its pending handlers can be read without the release's key.
type record struct {
	Run string `cbor:"1,keyasint,omitempty"`
	// SealedHandlers is sealed with the job's key. PlainHandlers is only read.
	PlainHandlers  []executor.PendingHandler `cbor:"2,keyasint,omitempty"`
	SealedHandlers []byte                    `cbor:"4,keyasint,omitempty"`
	// State is sealed with the release's key.
	State []byte `cbor:"3,keyasint,omitempty"`
}

// journal is a file of records, each after its length and checksum. The first holds
// a whole state, and each later one what has changed. They count up to the first
// that is not whole, so a write that was cut short loses nothing.
type journal struct {
	dir, run     string
	box          cipher.AEAD
	sealHandlers func() ([]byte, error)
	suspend      func() error
	keepEvents   func()
	makeRoom     func() bool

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

func (j *journal) exists() bool {
	_, err := os.Stat(j.path())
	return err == nil
}

// read returns the whole records.
func (j *journal) read() (records []record) {
	data, _ := os.ReadFile(j.path())
	for {
		r, rest, ok := cutRecord(data)
		if !ok {
			return records
		}
		records = append(records, r)
		data = rest
	}
}

// cutRecord reads the record at the start of data. ok is false unless it is whole.
func cutRecord(data []byte) (r record, rest []byte, ok bool) {
	if len(data) < headerSize {
		return r, nil, false
	}
	size := int(binary.BigEndian.Uint32(data))
	checksum := binary.BigEndian.Uint32(data[4:])
	rest = data[headerSize:]
	if size == 0 || size > len(rest) || crc32.ChecksumIEEE(rest[:size]) != checksum {
		return r, nil, false
	}
	err := recordFormat.Unmarshal(rest[:size], &r)
	return r, rest[size:], err == nil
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
	return j.withRoom(func() error {
		if err := j.write(state); err != nil {
			return err
		}
		return j.explain(os.NewSyscallError("fdatasync", syscall.Fdatasync(int(j.file.Fd()))))
	})
}

// Note implements executor.Journal.
func (j *journal) Note(state executor.State) error {
	return j.withRoom(func() error { return j.write(state) })
}

// withRoom tries a write again if the disk was full, and the agent could make room.
func (j *journal) withRoom(write func() error) error {
	err := write()
	for (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) && j.makeRoom != nil && j.makeRoom() {
		err = write()
	}
	return err
}

func (j *journal) write(state executor.State) error {
	whole := j.file == nil || j.end-j.first > journalLimit
	entry, err := j.encode(state, whole)
	if err != nil {
		return j.explain(err)
	}
	if whole {
		return j.explain(j.start(entry))
	}
	return j.explain(j.add(entry))
}

// encode returns a state's record, after its length and checksum.
func (j *journal) encode(state executor.State, whole bool) ([]byte, error) {
	plain, err := state(whole)
	if err != nil {
		return nil, err
	}
	handlers, err := j.sealHandlers()
	if err != nil {
		return nil, err
	}
	body, err := recordFormat.Marshal(record{Run: j.run, SealedHandlers: handlers, State: j.box.Seal(nil, nil, plain, nil)})
	if err != nil {
		return nil, err
	}
	entry := make([]byte, 0, headerSize+len(body))
	entry = binary.BigEndian.AppendUint32(entry, uint32(len(body)))
	entry = binary.BigEndian.AppendUint32(entry, crc32.ChecksumIEEE(body))
	return append(entry, body...), nil
}

// start replaces the file with one of a single entry.
func (j *journal) start(entry []byte) (err error) {
	j.close()
	if err := durable.WriteFile(j.path(), entry); err != nil {
		return err
	}
	j.first = int64(len(entry))
	j.end = j.first
	j.size = j.first
	j.file, err = os.OpenFile(j.path(), os.O_WRONLY, 0)
	return err
}

func (j *journal) add(entry []byte) error {
	at := j.end
	j.end += int64(len(entry))
	if j.end > j.size {
		entry = append(entry, make([]byte, journalStep)...)
		j.size = j.end + journalStep
	}
	_, err := j.file.WriteAt(entry, at)
	return err
}

// explain words an error, and closes the file after one. The next record is then whole,
// since it cannot build on the one that failed.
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
