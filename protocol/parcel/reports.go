package parcel

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"

	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// A report parcel is a line of text, and then Reports, signed by their host.
const reportsMagic = "krikri report parcel\n"

// MaxReports bounds a report parcel. It is above what an agent's spool holds.
const MaxReports = 80 << 20

// Reports is a host's undelivered reports, and how the host is.
type Reports struct {
	Fleet   string      `cbor:"1,keyasint"`
	Host    string      `cbor:"2,keyasint"`
	CheckIn api.CheckIn `cbor:"3,keyasint"`
	Reports [][]byte    `cbor:"4,keyasint,omitempty"`
}

// Format frames a host's reports.
func (*Reports) Format() wire.Format { return wire.Format{Name: "reports", Version: 1} }

type signedReports release.Signed

func (*signedReports) Format() wire.Format { return wire.Format{Name: "signed-reports", Version: 1} }

// Pack returns the bytes of a report parcel.
func (r *Reports) Pack(key ed25519.PrivateKey) ([]byte, error) {
	signed, err := release.SigningKey(key).Sign(r)
	if err != nil {
		return nil, err
	}
	data, err := wire.Encode((*signedReports)(&signed))
	return append([]byte(reportsMagic), data...), err
}

// OpenReports is the inverse of Pack. keyOf is given the unverified reports, and
// returns the key of the host that they name.
func OpenReports(data []byte, keyOf func(*Reports) (api.HostKey, error)) (*Reports, error) {
	data, ok := bytes.CutPrefix(data, []byte(reportsMagic))
	if !ok {
		return nil, errors.New("it is not a parcel of reports; make one on the host with krikri-agent export")
	}
	var signed signedReports
	var reports Reports
	err := wire.DecodeFlat(data, &signed)
	if err == nil {
		err = wire.DecodeFlat(signed.Document, &reports)
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	key, err := keyOf(&reports)
	if err != nil {
		return nil, err
	}
	if !ed25519.Verify(key[:], signed.Document, signed.Signature) {
		return nil, fmt.Errorf("it is damaged, or not signed by host %q", reports.Host)
	}
	return &reports, nil
}
