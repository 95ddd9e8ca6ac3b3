package py

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func codecName(name string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))
}

// codec returns an encoding by its Python name. UTF-8 and ASCII are nil.
func codec(name string) (encoding.Encoding, error) {
	switch plain := codecName(name); plain {
	case "utf8", "u8", "ascii", "usascii":
		return nil, nil
	case "utf8sig":
		return unicode.UTF8BOM, nil
	case "utf16":
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), nil
	case "utf16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil
	case "utf16be":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil
	case "utf32":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), nil
	case "utf32le":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), nil
	case "utf32be":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), nil
	case "latin1", "latin", "l1":
		return charmap.ISO8859_1, nil
	case "gbk", "cp936", "gb2312", "euccn":
		return simplifiedchinese.GBK, nil
	case "gb18030":
		return simplifiedchinese.GB18030, nil
	case "big5", "cp950", "big5hkscs":
		return traditionalchinese.Big5, nil
	case "shiftjis", "sjis", "cp932":
		return japanese.ShiftJIS, nil
	case "eucjp":
		return japanese.EUCJP, nil
	case "iso2022jp":
		return japanese.ISO2022JP, nil
	case "euckr", "cp949":
		return korean.EUCKR, nil
	default:
		spellings := strings.NewReplacer("ibmcodepage", "cp", "windows", "cp")
		for _, e := range charmap.All {
			if spellings.Replace(codecName(fmt.Sprint(e))) == spellings.Replace(plain) {
				return e, nil
			}
		}
	}
	return nil, fmt.Errorf("unknown encoding: %s", name)
}

// Encode is str.encode, for the error handlers "strict", "ignore", "replace",
// "backslashreplace" and "xmlcharrefreplace".
func Encode(text, name, handler string) (string, error) {
	e, err := codec(name)
	narrow, isNarrow := e.(*charmap.Charmap)
	switch ascii := strings.HasSuffix(codecName(name), "ascii"); {
	case err != nil || e == nil && !ascii:
		return text, err
	case !isNarrow && !ascii:
		return e.NewEncoder().String(text)
	}
	var out []byte
	for i, r := range []rune(text) {
		b, ok := byte(r), r < utf8.RuneSelf
		if isNarrow {
			b, ok = narrow.EncodeRune(r)
		}
		escaped := strings.Trim(fmt.Sprintf("%+q", r), "'")
		escaped = strings.Replace(escaped, `\u00`, `\x`, 1)
		switch {
		case ok:
			out = append(out, b)
		case handler == "replace":
			out = append(out, '?')
		case handler == "backslashreplace":
			out = append(out, escaped...)
		case handler == "xmlcharrefreplace":
			out = fmt.Appendf(out, "&#%d;", r)
		case handler != "ignore":
			return "", fmt.Errorf("'%s' codec can't encode character '%s' in position %d", name, escaped, i)
		}
	}
	return string(out), nil
}

// Decode is bytes.decode, for the error handlers "strict", "ignore", "replace"
// and "surrogateescape".
func Decode(data, name, handler string) (string, error) {
	e, err := codec(name)
	if err != nil {
		return "", err
	} else if e != nil {
		return e.NewDecoder().String(data)
	}
	ascii := strings.HasSuffix(codecName(name), "ascii")
	if handler == "surrogateescape" || !ascii && utf8.ValidString(data) {
		return data, nil
	}
	var out strings.Builder
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRuneInString(data[at:])
		if ascii && r >= utf8.RuneSelf {
			r, size = utf8.RuneError, 1
		}
		if r != utf8.RuneError || size > 1 || handler == "replace" {
			out.WriteRune(r)
		} else if handler != "ignore" {
			return "", fmt.Errorf("'%s' codec can't decode byte %#x in position %d", name, data[at], at)
		}
		at += size
	}
	return out.String(), nil
}
