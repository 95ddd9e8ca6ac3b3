package filters

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func encodingFilters() []*py.Def {
	return []*py.Def{
		py.Define("b64encode", "encoding='utf-8', urlsafe=False", encodeBase64),
		py.Define("b64decode", "encoding='utf-8', urlsafe=False", decodeBase64),
		py.Define("urlencode", "", encodeURL),
		strict("urldecode", "", decodeURL),
		py.Define("urlsplit", "query=''", splitURL),
	}
}

// bytesOf returns bytes as they are, and anything else as text.
func bytesOf(c *py.Call, v value.Value) string {
	if data, ok := v.(value.Bytes); ok {
		return string(data)
	}
	return c.TextOf(v)
}

func encodeBase64(c *py.Call) (value.Value, error) {
	data, alphabet := bytesOf(c, c.In), base64.StdEncoding
	if _, raw := c.In.(value.Bytes); !raw {
		var err error
		if data, err = py.Encode(data, c.Str("encoding"), "strict"); err != nil {
			return nil, err
		}
	}
	if c.Bool("urlsafe") {
		alphabet = base64.URLEncoding
	}
	return value.Str(alphabet.EncodeToString([]byte(data))), py.CheckText(float64(len(data)) * 4 / 3)
}

// decodeBase64 passes over whatever is not of the alphabet, as Python does.
func decodeBase64(c *py.Call) (value.Value, error) {
	text := bytesOf(c, c.In)
	if c.Bool("urlsafe") {
		text = strings.NewReplacer("-", "+", "_", "/").Replace(text)
	}
	digits, padding := make([]byte, 0, len(text)), 0
	for _, b := range []byte(text) {
		if b == '=' {
			padding++
		} else if b == '+' || b == '/' || b != '_' && b < 0x80 && isWord(rune(b)) {
			digits, padding = append(digits, b), 0
		}
	}
	if partial := len(digits) % 4; partial == 1 {
		return nil, fmt.Errorf("Invalid base64-encoded string: number of data characters (%d) cannot be 1 more than a multiple of 4", len(digits))
	} else if partial > 0 && partial+padding < 4 {
		return nil, errors.New("Incorrect padding")
	}
	data, err := base64.RawStdEncoding.DecodeString(string(digits))
	if err == nil {
		text, err = py.Decode(string(data), c.Str("encoding"), "surrogateescape")
	}
	return value.Str(text), err
}

func encodeURL(c *py.Call) (value.Value, error) {
	var items []value.Value
	switch v := c.In.(type) {
	case *value.Dict:
		items = py.Pairs(v)
	case *value.List:
		items = c.Items()
	default:
		return value.Str(strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(bytesOf(c, v)))), nil
	}
	fields := make([]string, len(items))
	for i, item := range items {
		pair := c.ItemsOf(item)
		if len(pair) != 2 {
			return nil, fmt.Errorf("cannot encode an item of %d parts: give pairs of a name and a value", len(pair))
		}
		fields[i] = url.QueryEscape(bytesOf(c, pair[0])) + "=" + url.QueryEscape(bytesOf(c, pair[1]))
	}
	return value.Str(strings.Join(fields, "&")), nil
}

// decodeURL leaves a malformed escape as it is.
func decodeURL(c *py.Call, text string) string {
	pieces := strings.Split(strings.ReplaceAll(text, "+", " "), "%")
	for i, piece := range pieces[1:] {
		if b, err := hex.DecodeString(piece[:min(2, len(piece))]); err == nil && len(b) == 1 {
			pieces[i+1] = string(b) + piece[2:]
		} else {
			pieces[i+1] = "%" + piece
		}
	}
	text, err := py.Decode(strings.Join(pieces, ""), "utf-8", "replace")
	c.Fail(err)
	return text
}

func splitURL(c *py.Call) (value.Value, error) {
	u := py.SplitURL(c.StrOf(c.In))
	if strings.Contains(u.Netloc, "[") != strings.Contains(u.Netloc, "]") {
		return nil, errors.New("Invalid IPv6 URL")
	}
	optional := func(text string, present bool) value.Value {
		if !present {
			return value.None
		}
		return value.Str(text)
	}
	at := strings.LastIndexByte(u.Netloc, '@')
	user, password, hasPassword := strings.Cut(u.Netloc[:max(at, 0)], ":")
	host, digits, _ := strings.Cut(u.Netloc[at+1:], ":")
	if _, bracketed, ok := strings.Cut(u.Netloc[at+1:], "["); ok {
		host, digits, _ = strings.Cut(bracketed, "]")
		_, digits, _ = strings.Cut(digits, ":")
	}
	port := value.None
	if n, err := strconv.ParseUint(digits, 10, 16); err == nil {
		port = value.Int(n)
	} else if errors.Is(err, strconv.ErrRange) {
		return nil, errors.New("Port out of range 0-65535")
	} else if digits != "" {
		return nil, fmt.Errorf("Port could not be cast to integer value as %s", value.Repr(value.Str(digits)))
	}
	parts := value.NewDict().Set("fragment", value.Str(u.Fragment)).Set("hostname", optional(strings.ToLower(host), host != "")).
		Set("netloc", value.Str(u.Netloc)).Set("password", optional(password, hasPassword)).Set("path", value.Str(u.Path)).Set("port", port).
		Set("query", value.Str(u.Query)).Set("scheme", value.Str(u.Scheme)).Set("username", optional(user, at >= 0))
	if !c.Bool("query") {
		return parts, nil
	} else if part, ok := parts.Get(c.TextOf(c.Arg("query"))); ok {
		return part, nil
	}
	return nil, fmt.Errorf("urlsplit: unknown URL component: %s", c.TextOf(c.Arg("query")))
}
