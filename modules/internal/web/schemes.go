package web

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/jlaffaye/ftp"

	"krikri/internal/py/urllib"
	"krikri/modules/sdk"
)

func openFile(target *url.URL) (*urllib.Response, error) {
	file, err := sdk.OpenFile(urllib.Unquote(target.Path))
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	if info, err := file.Stat(); err == nil {
		header.Set("Content-Length", strconv.FormatInt(info.Size(), 10))
	}
	return &urllib.Response{Header: header, Body: file}, nil
}

func openFTP(t *sdk.Task, target *url.URL, r urllib.Request) (*urllib.Response, error) {
	conn, err := ftp.Dial(net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "21")),
		ftp.DialWithDialFunc(func(network, address string) (net.Conn, error) { return urllib.Dial(t, network, address, r.Timeout) }))
	if err != nil {
		return nil, err
	}
	var file *ftp.Response
	if err = conn.Login(cmp.Or(r.User, "anonymous"), cmp.Or(r.Password, "anonymous@")); err == nil {
		file, err = conn.Retr(strings.TrimPrefix(urllib.Unquote(target.Path), "/"))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Quit())
	}
	return &urllib.Response{Header: http.Header{}, Body: ftpFile{file, conn}}, nil
}

// ftpFile ends only if the server confirms that the transfer was whole.
type ftpFile struct {
	*ftp.Response
	conn *ftp.ServerConn
}

func (f ftpFile) Close() error { return f.conn.Quit() }

func (f ftpFile) Read(p []byte) (int, error) {
	n, err := f.Response.Read(p)
	if errors.Is(err, io.EOF) {
		err = cmp.Or(f.Response.Close(), err)
	}
	return n, err
}
