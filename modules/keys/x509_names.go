package keys

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"krikri/modules/sdk"
)

// oidName returns OpenSSL's long name for an identifier, or its numbers.
func oidName(oid asn1.ObjectIdentifier) string {
	const purpose = "1.3.6.1.5.5.7.3."
	return cmp.Or(map[string]string{
		"2.5.4.3": "commonName", "2.5.4.4": "surname", "2.5.4.5": "serialNumber", "2.5.4.6": "countryName", "2.5.4.7": "localityName",
		"2.5.4.8": "stateOrProvinceName", "2.5.4.9": "streetAddress", "2.5.4.10": "organizationName", "2.5.4.11": "organizationalUnitName",
		"2.5.4.12": "title", "2.5.4.13": "description", "2.5.4.15": "businessCategory", "2.5.4.17": "postalCode", "2.5.4.41": "name",
		"2.5.4.42": "givenName", "2.5.4.46": "dnQualifier", "2.5.4.65": "pseudonym", "2.5.4.97": "organizationIdentifier",
		"1.2.840.113549.1.9.1": "emailAddress", "0.9.2342.19200300.100.1.1": "userId", "0.9.2342.19200300.100.1.25": "domainComponent",
		"1.3.6.1.4.1.311.60.2.1.1": "jurisdictionLocalityName", "1.3.6.1.4.1.311.60.2.1.2": "jurisdictionStateOrProvinceName",
		"1.3.6.1.4.1.311.60.2.1.3": "jurisdictionCountryName", "2.5.29.37.0": "Any Extended Key Usage",
		purpose + "1": "TLS Web Server Authentication", purpose + "2": "TLS Web Client Authentication", purpose + "3": "Code Signing",
		purpose + "4": "E-mail Protection", purpose + "5": "IPSec End System", purpose + "6": "IPSec Tunnel", purpose + "7": "IPSec User",
		purpose + "8": "Time Stamping", purpose + "9": "OCSP Signing",
	}[oid.String()], oid.String())
}

func signatureName(algorithm x509.SignatureAlgorithm) string {
	switch left, right, _ := strings.Cut(algorithm.String(), "-"); {
	case right == "RSA":
		return strings.ToLower(left) + "WithRSAEncryption"
	case right == "RSAPSS":
		return "rsassaPss"
	case left == "ECDSA":
		return "ecdsa-with-" + right
	case left == "DSA":
		return sdk.Pick(right == "SHA1", "dsaWithSHA1", "dsa_with_"+right)
	}
	return strings.ToUpper(algorithm.String())
}

func usageNames(usage x509.KeyUsage) (names []string) {
	for bit, name := range []string{
		"Digital Signature", "Non Repudiation", "Key Encipherment", "Data Encipherment", "Key Agreement",
		"Certificate Sign", "CRL Sign", "Encipher Only", "Decipher Only",
	} {
		if usage&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func nameParts(parts []pkix.AttributeTypeAndValue) (byName *sdk.Dict, ordered [][2]string) {
	byName = sdk.NewDict()
	for _, part := range parts {
		byName.Set(oidName(part.Type), sdk.Str(fmt.Sprint(part.Value)))
		ordered = append(ordered, [2]string{oidName(part.Type), fmt.Sprint(part.Value)})
	}
	return byName, ordered
}

// generalNames spells the GeneralNames of RFC 5280, by their tags.
func generalNames(names []asn1.RawValue, encoding string) (spelled []string) {
	for _, name := range names {
		text := string(name.Bytes)
		switch name.Tag {
		case 0:
			var oid asn1.ObjectIdentifier
			rest, _ := asn1.Unmarshal(name.Bytes, &oid)
			text = "otherName:" + oid.String() + ";" + colonHex(decode[asn1.RawValue](rest).Bytes)
		case 1:
			at := strings.LastIndexByte(text, '@') + 1
			text = "email:" + text[:at] + respellDomain(text[at:], encoding)
		case 2:
			text = "DNS:" + respellDomain(text, encoding)
		case 4:
			text = "dirName:" + decode[pkix.RDNSequence](name.Bytes).String()
		case 6:
			_, rest, _ := strings.Cut(text, "://")
			host := rest[:strings.IndexAny(rest+"/", ":/")]
			text = "URI:" + strings.Replace(text, host, respellDomain(host, encoding), 1)
		case 7:
			address, _ := netip.AddrFromSlice(name.Bytes)
			text = "IP:" + address.String()
		case 8:
			text = "RID:" + decode[asn1.ObjectIdentifier](append([]byte{asn1.TagOID}, name.FullBytes[1:]...)).String()
		default:
			text = fmt.Sprintf("tag%d:%s", name.Tag, colonHex(name.Bytes))
		}
		spelled = append(spelled, text)
	}
	return spelled
}

func respellDomain(domain, encoding string) string {
	respelled, err := sdk.Pick(encoding == "idna", idna.ToASCII, idna.ToUnicode)(domain)
	return sdk.Pick(err != nil || encoding == "ignore", domain, respelled)
}
