package store

import (
	"strconv"

	"krikri/protocol/release"
)

// Row names a sealed row. Its key derives from the name, so that none opens in
// another's place.
type Row string

// SharedRow names a host's values for its peers.
func SharedRow(host string, slot release.Slot) Row {
	return Row("shared\x00" + host + "\x00" + string(slot))
}

// GatePartRow names a host's part in the state of a release's gates.
func GatePartRow(sequence uint64, host string) Row {
	return Row("gates\x00" + strconv.FormatUint(sequence, 10) + "\x00" + host)
}

// ReplyRow names the replies of a release's gates to a host.
func ReplyRow(sequence uint64, host string) Row { return "reply\x00" + GatePartRow(sequence, host) }

// Reseal replaces all that is under the controller's seal key: each release's
// secret with what rewrap gives, and each sealed row with what reseal does.
func (t *Tx) Reseal(rewrap func([]byte) ([]byte, error), reseal func(Row, []byte) ([]byte, error)) (err error) {
	replace := func(table, column, where string, key args, change func([]byte) ([]byte, error)) {
		var data []byte
		t.row(`SELECT `+column+` FROM `+table+` WHERE `+where, key, &data)
		if err != nil || data == nil {
			return
		}
		if data, err = change(data); err == nil {
			t.exec(`UPDATE `+table+` SET `+column+` = `+placeholders(len(key)+1, 1)+` WHERE `+where, append(key, data)...)
		}
	}
	as := func(row Row) func([]byte) ([]byte, error) {
		return func(sealed []byte) ([]byte, error) { return reseal(row, sealed) }
	}
	type key struct {
		sequence uint64
		host     string
		slot     release.Slot
	}
	for _, sequence := range column[uint64](t, `SELECT sequence FROM releases`) {
		replace("releases", "secret", `sequence = $1`, args{sequence}, rewrap)
	}
	for _, k := range list(t, `SELECT host, slot FROM shared`, nil, func(k *key) []any { return args{&k.host, &k.slot} }) {
		replace("shared", "sealed", `host = $1 AND slot = $2`, args{k.host, k.slot}, as(SharedRow(k.host, k.slot)))
	}
	for _, k := range list(t, `SELECT sequence, host FROM gate_parts`, nil, func(k *key) []any { return args{&k.sequence, &k.host} }) {
		replace("gate_parts", "sealed", `sequence = $1 AND host = $2`, args{k.sequence, k.host}, as(GatePartRow(k.sequence, k.host)))
	}
	for _, k := range list(t, `SELECT sequence, host FROM lanes WHERE lane = 0`, nil, func(k *key) []any { return args{&k.sequence, &k.host} }) {
		replace("lanes", "reply", `sequence = $1 AND host = $2 AND lane = 0`, args{k.sequence, k.host}, as(ReplyRow(k.sequence, k.host)))
	}
	return err
}
