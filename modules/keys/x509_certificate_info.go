package keys

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"time"

	"krikri/internal/value"
	"krikri/modules/sdk"
)

type certificateInfoParams struct {
	Path         string    `arg:"path,path" doc:"The certificate's file, in PEM or DER."`
	Content      *string   `arg:"content" doc:"The certificate itself, in PEM."`
	ValidAt      *sdk.Dict `arg:"valid_at" doc:"Named times, such as +1w or 20301231235959Z, at which to tell whether it is valid."`
	NameEncoding string    `arg:"name_encoding" default:"ignore" choices:"ignore,idna,unicode" doc:"How to spell international domain names."`
	Backend      string    `arg:"select_crypto_backend" default:"auto" choices:"auto,cryptography" doc:"Both choices mean the same."`
}

func certificateInfoModule() *sdk.Module {
	sources := [][]string{{"path", "content"}}
	return sdk.New(sdk.Spec{
		Name: "community.crypto.x509_certificate_info", Doc: "Describes an X.509 certificate.", Check: true,
		Rules: sdk.Rules{MutuallyExclusive: sources, RequiredOneOf: sources},
	}, certificateInfo)
}

const asn1Time = "20060102150405Z"

func certificateInfo(_ *sdk.Task, p *certificateInfoParams) (_ *sdk.Result, err error) {
	content := []byte(sdk.Or(p.Content, ""))
	if p.Content == nil {
		if content, err = sdk.ReadFile(p.Path); err != nil {
			return nil, sdk.Failf("Error while reading certificate file from disk: %s", sdk.OSErrorText(err))
		}
	}
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if content = block.Bytes; block.Type == "CERTIFICATE" {
			break
		}
	}
	cert, err := x509.ParseCertificate(content)
	if err != nil {
		return nil, sdk.Failf("cannot read the certificate, which must be in PEM or DER: %v", err)
	}
	validAt := sdk.NewDict()
	for name, v := range p.ValidAt.Named() {
		at, ok := parseMoment(sdk.Text(v))
		if !ok {
			return nil, sdk.Failf(`The time spec "%s" for valid_at.%s is invalid`, sdk.Text(v), name)
		}
		validAt.Set(name, sdk.Bool(!at.Before(cert.NotBefore) && !at.After(cert.NotAfter)))
	}
	subject, subjectOrdered := nameParts(cert.Subject.Names)
	issuer, issuerOrdered := nameParts(cert.Issuer.Names)
	key := describePublic(cert.RawSubjectPublicKeyInfo)
	return new(sdk.Result).Update(sdk.DictOf(
		"signature_algorithm", signatureName(cert.SignatureAlgorithm), "subject", subject, "subject_ordered", subjectOrdered,
		"issuer", issuer, "issuer_ordered", issuerOrdered, "version", cert.Version,
		"not_before", cert.NotBefore.UTC().Format(asn1Time), "not_after", cert.NotAfter.UTC().Format(asn1Time), "expired", time.Now().After(cert.NotAfter),
		"public_key", key.pem(), "public_key_type", key.kind, "public_key_data", key.data, "public_key_fingerprints", fingerprints(key.der),
		"fingerprints", fingerprints(cert.Raw), "serial_number", value.FromBig(cert.SerialNumber),
		"ocsp_uri", first(cert.OCSPServer), "issuer_uri", first(cert.IssuingCertificateURL), "valid_at", validAt,
	)).Update(extensionFacts(cert, p.NameEncoding)), nil
}

func first(texts []string) *string {
	if len(texts) == 0 {
		return nil
	}
	return &texts[0]
}

func parseMoment(text string) (time.Time, bool) {
	if m := regexp.MustCompile(`(?i)^([+-])(?:(\d+)w)?(?:(\d+)d)?(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s?)?$`).FindStringSubmatch(text); len(text) > 1 && m != nil {
		at := time.Now().Unix()
		for i, unit := range []int64{7 * 86400, 86400, 3600, 60, 1} {
			n, _ := strconv.ParseInt(m[1]+m[i+2], 10, 64)
			at += n * unit
		}
		return time.Unix(at, 0), true
	}
	for _, layout := range []string{"20060102150405Z0700", "200601021504Z0700"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

func extensionFacts(cert *x509.Certificate, nameEncoding string) *sdk.Dict {
	facts, byOID := sdk.NewDict(), sdk.NewDict()
	for _, e := range cert.Extensions {
		byOID.Set(e.Id.String(), sdk.DictOf("critical", e.Critical, "value", base64.StdEncoding.EncodeToString(e.Value)))
	}
	find := func(oid string) pkix.Extension {
		i := slices.IndexFunc(cert.Extensions, func(e pkix.Extension) bool { return e.Id.String() == oid })
		return append(slices.Clip(cert.Extensions), pkix.Extension{})[sdk.Pick(i < 0, len(cert.Extensions), i)]
	}
	describe := func(name, oid string, read func(der []byte) any) {
		e := find(oid)
		facts.Update(sdk.DictOf(name, sdk.Pick(e.Id == nil, nil, read(e.Value)), name+"_critical", e.Critical))
	}
	describe("key_usage", "2.5.29.15", func([]byte) any { return usageNames(cert.KeyUsage) })
	describe("extended_key_usage", "2.5.29.37", func(der []byte) any {
		var names []string
		for _, oid := range decode[[]asn1.ObjectIdentifier](der) {
			names = append(names, oidName(oid))
		}
		return slices.Sorted(slices.Values(names))
	})
	describe("basic_constraints", "2.5.29.19", func([]byte) any {
		constraints := []string{"CA:" + sdk.Pick(cert.IsCA, "TRUE", "FALSE"), fmt.Sprint("pathlen:", cert.MaxPathLen)}
		return constraints[:sdk.Pick(cert.MaxPathLen > 0 || cert.MaxPathLenZero, 2, 1)]
	})
	const statusRequest = 5
	describe("ocsp_must_staple", "1.3.6.1.5.5.7.1.24", func(der []byte) any { return slices.Contains(decode[[]int](der), statusRequest) })
	describe("subject_alt_name", "2.5.29.17", func(der []byte) any { return generalNames(decode[[]asn1.RawValue](der), nameEncoding) })
	authority := decode[struct {
		ID     []byte          `asn1:"optional,tag:0"`
		Issuer []asn1.RawValue `asn1:"optional,tag:1"`
		Serial *big.Int        `asn1:"optional,tag:2"`
	}](find("2.5.29.35").Value)
	serial := sdk.None
	if authority.Serial != nil {
		serial = value.FromBig(authority.Serial)
	}
	return facts.Update(sdk.DictOf(
		"subject_key_identifier", sdk.Pick[any](cert.SubjectKeyId == nil, nil, colonHex(cert.SubjectKeyId)),
		"authority_key_identifier", sdk.Pick[any](authority.ID == nil, nil, colonHex(authority.ID)),
		"authority_cert_issuer", sdk.Pick[any](authority.Issuer == nil, nil, generalNames(authority.Issuer, nameEncoding)),
		"authority_cert_serial_number", serial, "extensions_by_oid", byOID))
}

// decode returns as much as it can read.
func decode[T any](der []byte) (decoded T) {
	_, _ = asn1.Unmarshal(der, &decoded)
	return decoded
}
