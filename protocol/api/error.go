package api

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Code tells apart the refusals that a caller treats differently.
type Code string

// The codes.
const (
	Invalid      Code = "invalid"      // the request is wrong, and always will be
	TooLarge     Code = "too_large"    // it is past a limit
	Unauthorized Code = "unauthorized" // the caller is not known
	Forbidden    Code = "forbidden"    // the caller may not do that
	Revoked      Code = "revoked"      // the host's key is revoked
	Renew        Code = "renew"        // the certificate must be renewed first
	NotFound     Code = "not_found"
	Conflict     Code = "conflict"
	Ended        Code = "ended" // the live session is over
	Busy         Code = "busy"  // try again later
	Full         Code = "full"  // the controller cannot write, and has kept nothing of the request
	Internal     Code = "internal"
)

// Status returns the HTTP status that goes with the code.
func (c Code) Status() int {
	switch c {
	case Invalid:
		return http.StatusBadRequest
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Unauthorized, Renew:
		return http.StatusUnauthorized
	case Forbidden, Revoked:
		return http.StatusForbidden
	case NotFound:
		return http.StatusNotFound
	case Conflict:
		return http.StatusConflict
	case Ended:
		return http.StatusGone
	case Busy:
		return http.StatusServiceUnavailable
	case Full:
		return http.StatusInsufficientStorage
	}
	return http.StatusInternalServerError
}

// Error is the JSON body of every refusal.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// RetryAfter comes from the header of that name.
	RetryAfter time.Duration `json:"-"`
}

// Errorf returns a refusal.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Overtaken returns the refusal of an Exchange whose host has since sent a later one.
func Overtaken() *Error {
	return Errorf(Conflict, "a later request has taken this one's place; is the host's key in use on two machines?")
}

func (e *Error) Error() string { return e.Message }

// CodeOf returns the code of a refusal, and "" for any other error.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}

// UnreachableError means that a request or its answer was lost on the way.
type UnreachableError struct {
	URL   string
	Cause error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cannot reach the controller at %s: %v", e.URL, e.Cause)
}

func (e *UnreachableError) Unwrap() error { return e.Cause }

// Transient reports whether the same request may succeed later.
func Transient(err error) bool {
	switch CodeOf(err) {
	case Busy, Full, Internal:
		return true
	}
	_, lost := errors.AsType[*UnreachableError](err)
	return lost
}
