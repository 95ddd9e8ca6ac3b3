package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"

	"krikri/internal/diag"
)

// MaxDepth bounds the nesting of containers wherever values are walked.
const MaxDepth = 1000

// The first byte of each encoded value. These numbers are stored: add, never change.
const (
	tagNone byte = iota
	tagFalse
	tagTrue
	tagInt
	tagBigInt
	tagFloat
	tagString
	tagBytes
	tagTime
	tagList
	tagTuple
	tagDict
	tagSecret
	tagUnavailable
	tagOmit
	tagOrigin // a place, then the string or container written there
)

// Encode returns v in binary form, with its marks and origins.
func Encode(v Value) ([]byte, error) {
	e := encoder{}
	err := e.value(v, 0)
	return e.out, err
}

type encoder struct {
	out   []byte
	files map[string]int
}

func (e *encoder) number(n int64) { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) text(s string) {
	e.number(int64(len(s)))
	e.out = append(e.out, s...)
}

// pos names a file in full once, and by its number after that.
func (e *encoder) pos(at diag.Pos) {
	n, known := e.files[at.File]
	if !known {
		if e.files == nil {
			e.files = map[string]int{}
		}
		n = len(e.files)
		e.files[at.File] = n
	}
	if e.number(int64(n)); !known {
		e.text(at.File)
	}
	e.number(int64(at.Line))
	e.number(int64(at.Col))
}

func (e *encoder) start(tag byte, at *diag.Pos) {
	if at != nil {
		e.out = append(e.out, tagOrigin)
		e.pos(*at)
	}
	e.out = append(e.out, tag)
}

func (e *encoder) value(v Value, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("cannot store a value nested more than %d deep", MaxDepth)
	}
	switch v := v.(type) {
	case *List:
		if v.Tuple {
			e.start(tagTuple, v.Origin)
		} else {
			e.start(tagList, v.Origin)
		}
		e.number(int64(v.Len()))
		return e.values(v.Items(), depth)
	case *Dict:
		e.start(tagDict, v.Origin)
		e.number(int64(v.Len()))
		if err := e.values(v.Keys(), depth); err != nil {
			return err
		}
		return e.values(v.Values(), depth)
	case Secret:
		e.start(tagSecret, nil)
		return e.value(v.Value, depth+1)
	}
	return e.scalar(v)
}

func (e *encoder) values(items []Value, depth int) error {
	for _, item := range items {
		if err := e.value(item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) scalar(v Value) error {
	switch v := v.(type) {
	case nil, NoneType:
		e.start(tagNone, nil)
	case OmitType:
		e.start(tagOmit, nil)
	case Bool:
		e.start(tagFalse+flag(bool(v)), nil)
	case Int:
		e.start(tagInt, nil)
		e.number(int64(v))
	case BigInt:
		e.start(tagBigInt, nil)
		e.text(v.Text(16))
	case Float:
		e.start(tagFloat, nil)
		e.number(int64(math.Float64bits(float64(v))))
	case String:
		e.start(tagString, v.Origin)
		e.text(v.Text)
	case Bytes:
		e.start(tagBytes, nil)
		e.text(string(v))
	case Time:
		_, offset := v.Zone()
		e.start(tagTime, nil)
		e.number(v.UnixMicro())
		e.number(int64(offset))
		e.number(int64(flag(v.DateOnly) | flag(v.Zoned)<<1))
	case Unavailable:
		e.start(tagUnavailable, nil)
		e.problem(v.Err)
	default:
		return fmt.Errorf("cannot store a value of type '%s'", v.Type())
	}
	return nil
}

func (e *encoder) problem(p *diag.Error) {
	for ; p != nil; p = p.Cause {
		e.number(int64(p.Kind))
		e.text(p.Msg)
		e.pos(p.Origin)
		e.text(p.Subject)
		e.text(p.Help)
		e.number(int64(flag(p.Cause != nil)))
	}
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

var errDamaged = errors.New("cannot read a stored value: it is damaged")

// Decode is the inverse of Encode. What comes from another host must then pass
// through AsData.
func Decode(data []byte) (Value, error) {
	d := decoder{data: data, text: string(data)}
	v := d.value(0)
	if d.failed || d.at != len(data) {
		return nil, errDamaged
	}
	return v, nil
}

// decoder cuts all strings from one copy of its input. After a failure it
// returns zeros, so callers check once at the end.
type decoder struct {
	data   []byte
	text   string
	at     int
	files  []string
	failed bool
}

func (d *decoder) fail() Value {
	d.failed, d.at = true, len(d.data)
	return None
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.data[d.at:])
	if size <= 0 {
		d.fail()
		return 0
	}
	d.at += size
	return n
}

// count reads the number of things to follow, each of at least one byte.
func (d *decoder) count() int {
	n := d.number()
	if n < 0 || n > int64(len(d.data)-d.at) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) str() string {
	n := d.count()
	d.at += n
	return d.text[d.at-n : d.at]
}

func (d *decoder) pos() diag.Pos {
	n := d.number()
	if n == int64(len(d.files)) {
		d.files = append(d.files, d.str())
	} else if n < 0 || n > int64(len(d.files)) {
		d.fail()
		return diag.Pos{}
	}
	return diag.Pos{File: d.files[n], Line: int(d.number()), Col: int(d.number())}
}

func (d *decoder) tag() byte {
	if d.at == len(d.data) {
		d.fail()
		return tagNone
	}
	d.at++
	return d.data[d.at-1]
}

func (d *decoder) values(n, depth int) []Value {
	items := make([]Value, 0, min(n, 256))
	for ; n > 0 && !d.failed; n-- {
		items = append(items, d.value(depth+1))
	}
	return items
}

func (d *decoder) value(depth int) Value {
	if depth > MaxDepth {
		return d.fail()
	}
	var origin *diag.Pos
	tag := d.tag()
	if tag == tagOrigin {
		origin, tag = new(d.pos()), d.tag()
	}
	switch tag {
	case tagString:
		return String{Text: d.str(), Origin: origin}
	case tagList, tagTuple:
		return &List{items: d.values(d.count(), depth), Tuple: tag == tagTuple, Origin: origin}
	case tagDict:
		keys := d.values(d.count(), depth)
		dict := &Dict{Origin: origin, keys: keys[:0], ids: make([]string, 0, len(keys)), vals: make([]Value, 0, len(keys))}
		for _, key := range keys {
			dict.SetKey(key, d.value(depth+1))
		}
		return dict
	case tagSecret:
		return MarkSecret(d.value(depth + 1))
	}
	return d.scalar(tag)
}

func (d *decoder) scalar(tag byte) Value {
	switch tag {
	case tagNone:
		return None
	case tagOmit:
		return Omit
	case tagFalse, tagTrue:
		return Bool(tag == tagTrue)
	case tagInt:
		return Int(d.number())
	case tagBigInt:
		if n, ok := new(big.Int).SetString(d.str(), 16); ok {
			return FromBig(n)
		}
	case tagFloat:
		return Float(math.Float64frombits(uint64(d.number())))
	case tagBytes:
		return Bytes(d.str())
	case tagTime:
		t := time.UnixMicro(d.number()).In(time.FixedZone("", int(d.number())))
		flags := d.number()
		return Time{Time: t, DateOnly: flags&1 != 0, Zoned: flags&2 != 0}
	case tagUnavailable:
		return Unavailable{d.problem(0)}
	}
	return d.fail()
}

func (d *decoder) problem(depth int) *diag.Error {
	p := &diag.Error{Kind: diag.Kind(d.number()), Msg: d.str(), Origin: d.pos(), Subject: d.str(), Help: d.str()}
	if d.number() != 0 && depth < MaxDepth {
		p.Cause = d.problem(depth + 1)
	}
	return p
}
