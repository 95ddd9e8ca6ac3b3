package operator

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"krikri/internal/diag"
	"krikri/protocol/api"
)

// ExportRequest asks for a release parcel.
type ExportRequest struct {
	Pattern string `json:"pattern"`
	// Since leaves out the blobs of the releases on which the hosts last reported.
	Since bool `json:"since,omitempty"`
}

// Export describes a parcel. It is the first line of the answer, and the parcel follows.
type Export struct {
	Hosts      []string `json:"hosts"`
	Unenrolled []string `json:"not_enrolled"`
	Size       int64    `json:"size"`
	Notes      []Note   `json:"notes"`
}

// Note tells how a task or play will behave on a host with no network.
type Note struct {
	Origin  diag.Pos `json:"origin,omitzero"`
	Message string   `json:"message"`
}

// Imported counts the reports of a parcel.
type Imported struct {
	Host    string `json:"host"`
	Reports int    `json:"reports"`
	New     int    `json:"new"`
}

// Export asks for a parcel, and gives its description and its bytes to use.
func (c *Client) Export(ctx context.Context, request ExportRequest, use func(*Export, io.Reader) error) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	response, err := c.API.Do(ctx, http.MethodPost, Prefix+"/parcels/export", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := bufio.NewReader(response.Body)
	line, err := answer.ReadBytes('\n')
	if err != nil {
		return c.API.Lost(ctx, err)
	}
	var export Export
	if err := json.Unmarshal(line, &export); err != nil {
		return err
	}
	return use(&export, answer)
}

// Import stores the reports of a parcel. Doing so twice is harmless.
func (c *Client) Import(ctx context.Context, parcel []byte) (*Imported, error) {
	data, err := c.API.Bytes(ctx, http.MethodPost, Prefix+"/parcels/import", parcel, api.MaxSmall)
	if err != nil {
		return nil, err
	}
	var imported Imported
	return &imported, json.Unmarshal(data, &imported)
}
