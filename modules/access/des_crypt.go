package access

import (
	"math/bits"
	"strings"
)

// cryptDigits are the 64 digits of crypt(3).
const cryptDigits = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// The tables of FIPS 46-3. A box has one hexadecimal digit for each of its entries, row by row.
const desBoxes = "e4d12fb83a6c59070f74e2d1a6cb953841e8d62bfc973a50fc8249175b3ea06d" +
	"f18e6b34972dc05a3d47f28ec01a69b50e7ba4d158c6932fd8a13f42b67c05e9" +
	"a09e63f51dc7b428d709346a285ecbf1d6498f30b12c5ae71ad069874fe3b52c" +
	"7de3069a1285bc4fd8b56f03472c1ae9a690cb7df13e52843f06a1d8945bc72e" +
	"2c417ab6853fd0e9eb2c47d150fa3986421bad78f9c5630eb8c71e2d6f09a453" +
	"c1af92680d34e75baf427c9561de0b389ef528c3704a1db6432c95fabe17608d" +
	"4b2ef08d3c975a61d0b7491ae35c2f8614bdc37eaf6805926bd814a7950fe23c" +
	"d2846fb1a93e50c71fd8a374c56b0e927b419ce206adf35821e74a8dfc90356b"

var (
	desKeyChoice = [...]byte{
		57, 49, 41, 33, 25, 17, 9, 1, 58, 50, 42, 34, 26, 18, 10, 2, 59, 51, 43, 35, 27, 19, 11, 3, 60, 52, 44, 36,
		63, 55, 47, 39, 31, 23, 15, 7, 62, 54, 46, 38, 30, 22, 14, 6, 61, 53, 45, 37, 29, 21, 13, 5, 28, 20, 12, 4,
	}
	desRoundChoice = [...]byte{
		14, 17, 11, 24, 1, 5, 3, 28, 15, 6, 21, 10, 23, 19, 12, 4, 26, 8, 16, 7, 27, 20, 13, 2,
		41, 52, 31, 37, 47, 55, 30, 40, 51, 45, 33, 48, 44, 49, 39, 56, 34, 53, 46, 42, 50, 36, 29, 32,
	}
	desMix   = [...]byte{16, 7, 20, 21, 29, 12, 28, 17, 1, 15, 23, 26, 5, 18, 31, 10, 2, 8, 24, 14, 32, 27, 3, 9, 19, 13, 30, 6, 22, 11, 4, 25}
	desFinal = [...]byte{
		40, 8, 48, 16, 56, 24, 64, 32, 39, 7, 47, 15, 55, 23, 63, 31, 38, 6, 46, 14, 54, 22, 62, 30, 37, 5, 45, 13, 53, 21, 61, 29,
		36, 4, 44, 12, 52, 20, 60, 28, 35, 3, 43, 11, 51, 19, 59, 27, 34, 2, 42, 10, 50, 18, 58, 26, 33, 1, 41, 9, 49, 17, 57, 25,
	}
)

// pickBits returns the bits of a word that a table names, counted from 1 at the left.
func pickBits(word uint64, width int, table []byte) (picked uint64) {
	for _, position := range table {
		picked = picked<<1 | word>>(width-int(position))&1
	}
	return picked
}

// desCrypt is the traditional crypt(3), given two of cryptDigits as its salt. The
// salt alters the cipher itself, so crypto/des cannot serve.
func desCrypt(password, salt string) string {
	var key uint64
	for _, c := range []byte(password + "\x00\x00\x00\x00\x00\x00\x00\x00")[:8] {
		key = key<<8 | uint64(c<<1)
	}
	key = pickBits(key, 64, desKeyChoice[:])
	var roundKeys [16]uint64
	for round, shifts := range "1122222212222221" {
		for range shifts - '0' {
			const lowest = 1<<28 | 1 // of each half
			key = key<<1&^lowest | key>>27&lowest
		}
		roundKeys[round] = pickBits(key, 56, desRoundChoice[:])
	}
	swaps := uint64(bits.Reverse32(uint32(strings.IndexByte(cryptDigits, salt[0])|strings.IndexByte(cryptDigits, salt[1])<<6)) >> 8)
	var left, right uint32
	for range 25 {
		for _, roundKey := range roundKeys {
			left, right = right, left^desRound(right, roundKey, swaps)
		}
		left, right = right, left
	}
	block, text := pickBits(uint64(left)<<32|uint64(right), 64, desFinal[:]), []byte(salt[:2])
	for range 11 {
		text, block = append(text, cryptDigits[block>>58]), block<<6
	}
	return string(text)
}

func desRound(half uint32, roundKey, swaps uint64) uint32 {
	var wide, narrow uint64
	for box := range 8 {
		wide = wide<<6 | uint64(bits.RotateLeft32(half, 4*box+5)&63)
	}
	swapped := (wide>>24 ^ wide) & swaps
	wide ^= swapped<<24 ^ swapped ^ roundKey
	for box := range 8 {
		six := int(wide >> (42 - 6*box) & 63)
		narrow = narrow<<4 | uint64(strings.IndexByte("0123456789abcdef", desBoxes[64*box+six&32+six&1<<4+six>>1&15]))
	}
	return uint32(pickBits(narrow, 32, desMix[:]))
}
