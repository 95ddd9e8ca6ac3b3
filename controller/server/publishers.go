package server

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"krikri/controller/fleet"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// publishAPI holds the handlers of the routes that need the role publish.
type publishAPI struct{ fleet *fleet.Fleet }

func (a publishAPI) missing(c *call) error {
	var digests operator.Digests
	if err := c.readDocument(&digests); err != nil {
		return err
	}
	missing, err := a.fleet.Releases.Missing(digests.Blobs)
	return c.answerDocument(&operator.Digests{Blobs: missing}, err)
}

// upload reads blobs, each as an operator.BlobHeader and its bytes.
func (a publishAPI) upload(c *call) error {
	body := bufio.NewReader(c)
	upload := a.fleet.Releases.StartUpload()
	for {
		var header operator.BlobHeader
		err := binary.Read(body, binary.BigEndian, &header)
		if errors.Is(err, io.EOF) {
			return upload.Finish()
		}
		if err != nil {
			return api.Errorf(api.Invalid, "cannot read the upload: %v", err)
		}
		if err := upload.Add(release.Ref{Digest: header.Digest, Size: header.Size}, body); err != nil {
			return err
		}
	}
}

func (a publishAPI) preview(c *call) error {
	var draft operator.Draft
	if err := c.readDocument(&draft); err != nil {
		return err
	}
	return c.answerJSON(a.fleet.Inspector.Preview(c.operator, &draft))
}

func (a publishAPI) reserve(c *call) error { return c.answerJSON(a.fleet.Releases.Reserve()) }

func (a publishAPI) publish(c *call) error {
	var publication operator.Publication
	if err := c.readDocument(&publication); err != nil {
		return err
	}
	return c.answerJSON(a.fleet.Releases.Publish(c.Context(), c.operator, &publication))
}

func (a publishAPI) former(c *call) error {
	to, _ := strconv.ParseUint(c.URL.Query().Get("to"), 10, 63)
	return c.answerDocument(a.fleet.Releases.Former(c.PathValue("release"), to))
}

func (a publishAPI) halt(c *call) error {
	var request operator.Halt
	if err := c.readJSON(&request); err != nil {
		return err
	}
	return c.answerJSON(a.fleet.Steering.Halt(c.operator, c.PathValue("release"), request.Reason))
}

func (a publishAPI) resume(c *call) error {
	return c.answerJSON(a.fleet.Steering.Resume(c.operator, c.PathValue("release")))
}

func (a publishAPI) retire(c *call) error { return callWithJSON(c, a.fleet.Steering.Retire) }

func (a publishAPI) runHandlers(c *call) error { return callWithJSON(c, a.fleet.Steering.RunHandlers) }

func (a publishAPI) dropHandlers(c *call) error {
	return callWithJSON(c, a.fleet.Steering.DropHandlers)
}
func (a publishAPI) disable(c *call) error { return callWithJSON(c, a.fleet.Steering.Disable) }
func (a publishAPI) enable(c *call) error  { return callWithJSON(c, a.fleet.Steering.Enable) }

// export answers with a line of JSON that describes the parcel, and then the parcel.
func (a publishAPI) export(c *call) error {
	var request operator.ExportRequest
	if err := c.readJSON(&request); err != nil {
		return err
	}
	parcel, err := a.fleet.Exporter.Export(c.operator, request)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", octets)
	if err := json.NewEncoder(c).Encode(parcel.Summary); err != nil {
		return err
	}
	return parcel.CopyTo(c)
}

func (a publishAPI) importReports(c *call) error {
	data, err := c.readAll()
	if err != nil {
		return err
	}
	return c.answerJSON(a.fleet.Importer.Import(c.operator, data))
}

func (a publishAPI) openSession(c *call) error {
	var request operator.SessionRequest
	if err := c.readJSON(&request); err != nil {
		return err
	}
	return c.answerJSON(a.fleet.Sessions.Open(c.Context(), c.operator, request))
}

func (a publishAPI) pollSession(c *call) error {
	var asked operator.Relay
	if err := c.readDocument(&asked); err != nil {
		return err
	}
	requests, err := a.fleet.Sessions.Poll(c.Context(), c.operator, c.PathValue("session"), asked.Cursor)
	if requests == nil {
		return err
	}
	return c.answerDocument(requests, err)
}

func (a publishAPI) replySession(c *call) error {
	var replies operator.Relay
	if err := c.readDocument(&replies); err != nil {
		return err
	}
	return a.fleet.Sessions.Reply(c.Context(), c.operator, c.PathValue("session"), &replies)
}

func (a publishAPI) closeSession(c *call) error {
	return a.fleet.Sessions.Close(c.Context(), c.operator, c.PathValue("session"))
}
