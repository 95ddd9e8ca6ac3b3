package store

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A broadcast is a row of PostgreSQL notifications, which one transaction delivers
// together and in order. Each is "ID LEFT DATA", where LEFT counts those to follow.
const (
	broadcastChannel = "krikri"
	pieceSize        = 5700 // in base64 it fits the 8000 bytes of a notification
)

// Broadcast sends a message to every Receiver of a Shared store, this process's
// too. No table holds it, and a controller that is not connected misses it.
func (s *Store) Broadcast(message []byte) error {
	id := rand.Text()
	pieces := []string{}
	left := (len(message) - 1) / pieceSize
	for piece := range slices.Chunk(message, pieceSize) {
		pieces = append(pieces, id+" "+strconv.Itoa(left)+" "+base64.StdEncoding.EncodeToString(piece))
		left--
	}
	// A notification is delivered only by a commit, and needs no place among the writers.
	return s.Read(func(tx *Tx) error {
		tx.exec(`SELECT pg_notify('`+broadcastChannel+`', piece) FROM unnest($1::text[]) AS piece`, pieces)
		tx.exec(`COMMIT AND CHAIN`)
		return nil
	})
}

// Receiver takes broadcasts, and while it is open marks its controller as serving.
type Receiver struct {
	conn *pgx.Conn
	// checkedAt is when the server was last asked whether it takes writes.
	checkedAt time.Time
}

// Receiver connects to a Shared store.
func (s *Store) Receiver(ctx context.Context) (*Receiver, error) {
	conn, err := connectToPrimary(ctx, s.postgres.servers, pgx.ConnectConfig)
	if err != nil {
		return nil, s.explain(err)
	}
	r := &Receiver{conn: conn, checkedAt: time.Now()}
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock_shared(`+serveLock+`); LISTEN `+broadcastChannel); err != nil {
		r.Close()
		return nil, s.explain(err)
	}
	return r, nil
}

// Next waits for a message. After an error some may have been missed.
func (r *Receiver) Next(ctx context.Context) (message []byte, err error) {
	for {
		notification, err := r.wait(ctx)
		if err != nil {
			return nil, err
		}
		fields := strings.Fields(notification.Payload)
		if len(fields) != 3 {
			continue
		}
		message, err = base64.StdEncoding.AppendDecode(message, []byte(fields[2]))
		if err != nil || fields[1] == "0" {
			return message, err
		}
	}
}

// wait returns the next notification. It fails once the server is read-only, since the
// other controllers then send theirs through its successor.
func (r *Receiver) wait(ctx context.Context) (*pgconn.Notification, error) {
	for {
		if time.Since(r.checkedAt) >= recheckAfter {
			if err := r.check(ctx); err != nil {
				return nil, err
			}
		}
		untilCheck, cancel := context.WithDeadline(ctx, r.checkedAt.Add(recheckAfter))
		notification, err := r.conn.WaitForNotification(untilCheck)
		cancel()
		if notification != nil {
			return notification, nil
		}
		if ctx.Err() != nil || !pgconn.Timeout(err) {
			return nil, err
		}
	}
}

// check is not cut short by the end of ctx, which would break the connection before Close has freed its lock.
func (r *Receiver) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deadAfter)
	defer cancel()
	err := checkWritable(ctx, r.conn.PgConn())
	r.checkedAt = time.Now()
	return err
}

// Close disconnects.
func (r *Receiver) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), deadAfter)
	defer cancel()
	// The lock would go with the connection, but only a moment later.
	_, _ = r.conn.Exec(ctx, `SELECT pg_advisory_unlock_all()`)
	_ = r.conn.Close(ctx)
}
