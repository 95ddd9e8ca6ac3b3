package passlib

import (
	"bytes"
	"crypto/md5"
	"slices"

	"github.com/go-crypt/x/base64"
)

const apachePrefix = "$apr1$"

// ApacheMD5 hashes a password by apr_md5_crypt, the default of htpasswd files.
func ApacheMD5(password, salt string) string {
	return apachePrefix + salt + "$" + string(md5Crypt(apachePrefix, password, salt))
}

// md5Crypt is the digest of md5_crypt with another prefix mixed in, which is all that sets
// Apache's scheme apart. The library has that prefix fixed.
func md5Crypt(prefix, password, salt string) []byte {
	key := []byte(password)
	alternate := md5.Sum([]byte(password + salt + password))
	input := []byte(password + prefix + salt)
	input = append(input, bytes.Repeat(alternate[:], len(key)/md5.Size+1)[:len(key)]...)
	for bits := len(key); bits > 0; bits >>= 1 {
		if bits&1 == 1 {
			input = append(input, 0)
		} else {
			input = append(input, key[0])
		}
	}
	sum := md5.Sum(input)
	for round := range 1000 {
		first, last := sum[:], key
		if round%2 == 1 {
			first, last = last, first
		}
		input = slices.Clone(first)
		if round%3 != 0 {
			input = append(input, salt...)
		}
		if round%7 != 0 {
			input = append(input, key...)
		}
		sum = md5.Sum(append(input, last...))
	}
	// The scheme writes the bytes of the sum in this order.
	var shuffled []byte
	for _, i := range []int{12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11} {
		shuffled = append(shuffled, sum[i])
	}
	return base64.EncodeCrypt(shuffled)
}
