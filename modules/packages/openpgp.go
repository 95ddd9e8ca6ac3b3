package packages

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// publicKey is an OpenPGP key with its user IDs, signatures and subkeys (RFC 9580).
// Only the framing is read, to name keys and move them about; apt and rpm verify.
type publicKey struct {
	packets      []byte
	fingerprints []string // the primary key's, then the subkeys'
	created      time.Time
	lifetime     time.Duration // zero if it never expires
	signed       uint32        // the time of the signature that set lifetime
}

const (
	armorHead = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	armorFoot = "-----END PGP PUBLIC KEY BLOCK-----"

	tagSignature, tagKey, tagSubkey = 2, 6, 14
)

var errNoKey = errors.New("no valid OpenPGP data found")

// keyID returns the sixteen digits that name a fingerprint's key.
func keyID(fingerprint string) string {
	if len(fingerprint) == 2*sha256.Size {
		return fingerprint[:16]
	}
	return fingerprint[max(0, len(fingerprint)-16):]
}

// has reports whether an id or fingerprint, in capitals, names the key or a subkey.
func (k *publicKey) has(id string) bool {
	return slices.ContainsFunc(k.fingerprints, func(f string) bool { return strings.HasSuffix(f, id) || strings.HasSuffix(keyID(f), id) })
}

func (k *publicKey) expired() bool { return k.lifetime > 0 && time.Since(k.created) > k.lifetime }

// parseKeys reads a keyring, binary or armored.
func parseKeys(data []byte) ([]*publicKey, error) {
	if len(data) > 0 && data[0]&0x80 == 0 || bytes.HasPrefix(data, []byte("\ufeff")) {
		var err error
		if data, err = dearmor(string(data)); err != nil {
			return nil, err
		}
	}
	var keys []*publicKey
	for len(data) > 0 {
		tag, body, rest := cutPacket(data)
		if tag == tagKey && len(body) > 5 {
			keys = append(keys, &publicKey{created: time.Unix(int64(binary.BigEndian.Uint32(body[1:])), 0)})
		}
		if body == nil || keys == nil {
			return nil, errNoKey
		}
		key := keys[len(keys)-1]
		key.packets, data = append(key.packets, data[:len(data)-len(rest)]...), rest
		if tag == tagKey || tag == tagSubkey {
			key.fingerprints = append(key.fingerprints, fingerprint(body))
		} else if tag == tagSignature && len(key.fingerprints) == 1 {
			key.noteLifetime(body)
		}
	}
	return keys, nil
}

// cutSized takes a length of so many bytes off data, and then that much content. It returns nil if data is short.
func cutSized(data []byte, width int) (content, rest []byte) {
	if len(data) < width {
		return nil, nil
	}
	var size uint64
	for _, b := range data[:width] {
		size = size<<8 | uint64(b)
	}
	return cutBytes(data[width:], size)
}

func cutBytes(data []byte, size uint64) (content, rest []byte) {
	if size > uint64(len(data)) {
		return nil, nil
	}
	return data[:size], data[size:]
}

// cutVariable is cutSized for the length of one, two or five bytes of newer packets.
func cutVariable(data []byte) (content, rest []byte) {
	switch {
	case len(data) > 0 && data[0] == 255:
		return cutSized(data[1:], 4)
	case len(data) > 1 && data[0] >= 192:
		return cutBytes(data[2:], uint64(data[0]-192)<<8+uint64(data[1])+192)
	}
	return cutSized(data, 1)
}

func cutPacket(data []byte) (tag byte, body, rest []byte) {
	switch head := data[0]; {
	case head&0x80 == 0:
		return 0, nil, nil
	case head&0x40 != 0:
		body, rest = cutVariable(data[1:])
		return head & 0x3f, body, rest
	default:
		body, rest = cutSized(data[1:], 1<<(head&3))
		return head >> 2 & 0xf, body, rest
	}
}

func fingerprint(body []byte) string {
	if len(body) > 0 && body[0] > 4 {
		return fmt.Sprintf("%X", sha256.Sum256(append(binary.BigEndian.AppendUint32([]byte{0x95 + body[0]}, uint32(len(body))), body...)))
	}
	return fmt.Sprintf("%X", sha1.Sum(append(binary.BigEndian.AppendUint16([]byte{0x99}, uint16(len(body))), body...)))
}

// noteLifetime takes the expiry from the newest signature that describes the key.
func (k *publicKey) noteLifetime(signature []byte) {
	const creationTime, keyLifetime, keyFlags = 2, 9, 27
	if len(signature) < 6 || signature[0] != 4 {
		return
	}
	fields := map[byte]uint32{}
	for rest, _ := cutSized(signature[4:], 2); len(rest) > 0; {
		var field []byte
		if field, rest = cutVariable(rest); len(field) > 1 {
			fields[field[0]&0x7f] = binary.BigEndian.Uint32(slices.Concat(field[1:], make([]byte, 3)))
		}
	}
	if fields[keyFlags]|fields[keyLifetime] != 0 && fields[creationTime] >= k.signed {
		k.signed, k.lifetime = fields[creationTime], time.Duration(fields[keyLifetime])*time.Second
	}
}

func dearmor(text string) (data []byte, err error) {
	for _, block := range strings.Split(text, armorHead)[1:] {
		block, _, _ = strings.Cut(block, armorFoot)
		var encoded []byte
		for line := range strings.Lines(block) {
			if line = strings.TrimSpace(line); !strings.Contains(line, ":") && (len(line) != 5 || line[0] != '=') { // not a header or the checksum
				encoded = append(encoded, line...)
			}
		}
		if data, err = base64.StdEncoding.AppendDecode(data, encoded); err != nil {
			return nil, errNoKey
		}
	}
	if data == nil {
		return nil, errNoKey
	}
	return data, nil
}

func armor(data []byte) []byte {
	sum := uint32(0xb704ce)
	for _, b := range data {
		sum ^= uint32(b) << 16
		for range 8 {
			if sum <<= 1; sum&0x1000000 != 0 {
				sum ^= 0x1864cfb
			}
		}
	}
	text := []byte(armorHead + "\n\n")
	for line := range slices.Chunk(data, 48) {
		text = append(base64.StdEncoding.AppendEncode(text, line), '\n')
	}
	text = base64.StdEncoding.AppendEncode(append(text, '='), binary.BigEndian.AppendUint32(nil, sum)[1:])
	return append(text, "\n"+armorFoot+"\n"...)
}

// normalID returns a key id or fingerprint as capital digits, or "" if text is none.
func normalID(text string) string {
	id := strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(text, " ", "")), "0X")
	if strings.Trim(id, "0123456789ABCDEF") != "" {
		return ""
	}
	return id
}
