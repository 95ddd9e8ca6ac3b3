package network

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/py/urllib"
	"krikri/internal/value"
	"krikri/modules/sdk"
)

// attachBody gives the request its body, which is valid until release is called.
func (p *uriParams) attachBody(t *sdk.Task, request *urllib.Request) (release func(), err error) {
	text, kind, err := p.encodeBody(t)
	if err != nil {
		return nil, err
	}
	if kind != "" && (request.Header.Get("Content-Type") == "" || p.BodyFormat == "form-multipart") {
		request.Header.Set("Content-Type", kind)
	}
	if p.Src == "" {
		if text != "" {
			request.Body = io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
		}
		return func() {}, nil
	}
	file, err := p.openUpload(t, sdk.Pick(p.RemoteSrc, p.Src, t.Given("src")))
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	request.Body = io.NewSectionReader(file, 0, size)
	return func() { file.Close() }, err
}

// openUpload opens a file of the host, or a copy of one of the project.
func (p *uriParams) openUpload(t *sdk.Task, name string) (*os.File, error) {
	if !p.RemoteSrc {
		return t.ReceiveFile(name)
	}
	file, err := sdk.OpenFile(name)
	if err != nil {
		return nil, sdk.Failf("Unable to open source file %s", name).With("elapsed", 0)
	}
	return file, nil
}

func (p *uriParams) encodeBody(t *sdk.Task) (text, contentType string, err error) {
	written, isText := p.Body.(sdk.String)
	switch text = written.Text; p.BodyFormat {
	case "json":
		if !isText {
			text, err = sdk.FormatJSON(sdk.ValueOf(p.Body))
		}
		return text, "application/json", err
	case "form-urlencoded":
		if !isText && p.Body != nil {
			text, err = formText(p.Body)
		}
		return text, "application/x-www-form-urlencoded", err
	case "form-multipart":
		return p.multipartText(t)
	}
	if raw, ok := p.Body.(value.Bytes); ok {
		return string(raw), "", nil
	} else if !isText && p.Body != nil {
		return "", "", sdk.Failf("cannot send a %s as a raw body: set body_format to json or form-urlencoded", p.Body.Type())
	}
	return text, "", nil
}

func formText(body sdk.Value) (string, error) {
	var pairs []string
	add := func(name, v sdk.Value) {
		items := []sdk.Value{v}
		if list, ok := v.(*sdk.List); ok {
			items = list.Items()
		}
		for _, item := range slices.DeleteFunc(slices.Clone(items), value.IsNone) {
			pairs = append(pairs, url.QueryEscape(sdk.Text(name))+"="+url.QueryEscape(sdk.Text(item)))
		}
	}
	switch body := body.(type) {
	case *sdk.Dict:
		for name, v := range body.All() {
			add(name, v)
		}
	case *sdk.List:
		for _, item := range body.Items() {
			pair, _ := item.(*sdk.List)
			if pair.Len() != 2 {
				return "", sdk.Failf("failed to parse body as form_urlencoded: %s is not a name and a value", sdk.Repr(item)).With("elapsed", 0)
			}
			add(pair.At(0), pair.At(1))
		}
	default:
		return sdk.Text(body), nil
	}
	return strings.Join(pairs, "&"), nil
}

func (p *uriParams) multipartText(t *sdk.Task) (text, contentType string, err error) {
	fields, ok := p.Body.(*sdk.Dict)
	if !ok {
		return "", "", sdk.Failf("body must be mapping, cannot be type %s", sdk.ValueOf(p.Body).Type())
	}
	var names []string
	for name := range fields.Named() {
		names = append(names, name)
	}
	var out bytes.Buffer
	form := multipart.NewWriter(&out)
	for _, name := range slices.Sorted(slices.Values(names)) {
		v, _ := fields.Get(name)
		header, content, err := p.part(t, name, v)
		if err != nil {
			return "", "", err
		}
		part, _ := form.CreatePart(header) // a buffer takes every write
		_, _ = part.Write(content)
	}
	err = form.Close()
	return out.String(), form.FormDataContentType(), err
}

func (p *uriParams) part(t *sdk.Task, name string, v sdk.Value) (textproto.MIMEHeader, []byte, error) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", "%0D", "\n", "%0A").Replace
	disposition := fmt.Sprintf(`form-data; name="%s"`, quote(name))
	details, ok := v.(*sdk.Dict)
	if text, isText := v.(sdk.String); isText {
		return textproto.MIMEHeader{"Content-Type": {"text/plain"}, "Content-Disposition": {disposition}}, []byte(text.Text), nil
	} else if !ok {
		return nil, nil, sdk.Failf("failed to parse body as form-multipart: value must be a string, or mapping, cannot be type %s", v.Type())
	}
	detail := func(key string) string {
		v, _ := details.Get(key)
		return sdk.Pick(value.IsNone(v), "", sdk.Text(v))
	}
	filename, content := detail("filename"), []byte(detail("content"))
	if filename != "" {
		disposition += fmt.Sprintf(`; filename="%s"`, quote(filepath.Base(filename)))
	} else if len(content) == 0 {
		return nil, nil, sdk.Failf("failed to parse body as form-multipart: at least one of filename or content must be provided")
	}
	guessed, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(filename)), ";")
	header := textproto.MIMEHeader{"Content-Type": {cmp.Or(detail("mime_type"), guessed, "application/octet-stream")}, "Content-Disposition": {disposition}}
	if len(content) > 0 {
		return header, content, nil
	}
	file, err := p.openUpload(t, filename)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if content, err = io.ReadAll(file); err != nil {
		return nil, nil, err
	}
	switch encoding := cmp.Or(detail("multipart_encoding"), "base64"); encoding {
	case "7or8bit":
		header.Set("Content-Transfer-Encoding", sdk.Pick(bytes.ContainsFunc(content, func(r rune) bool { return r > 127 }), "8bit", "7bit"))
		return header, content, nil
	case "base64":
		header.Set("Content-Transfer-Encoding", encoding)
		var encoded []byte
		for line := range slices.Chunk(content, 57) {
			encoded = append(base64.StdEncoding.AppendEncode(encoded, line), "\r\n"...)
		}
		return header, encoded, nil
	}
	return nil, nil, sdk.Failf("failed to parse body as form-multipart: multipart_encoding must be one of base64, 7or8bit")
}
