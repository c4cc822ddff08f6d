package jsonview

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
)

// jump lets a reader pass over an object or an array without looking at it. A value has one for each
// of those in it that is not empty, in the order in which they begin:
//
//	{"a":[1,[2]],"b":{},"c":[3]}      {28, 4}  {7, 2}  {3, 1}  {3, 1}
type jump struct {
	bytes int32
	jumps int32 // its own, and those of all that is inside it
}

// scan validates the value that begins at i, and appends its jumps. It gives the position after the
// value, or -1. It knows only JSON without white space.
func scan(data []byte, i, maxDepth int, jumps []jump) (end int, _ []jump) {
	// While a bracket is open, its jump holds where it is, and the index of the one around it.
	innermost, closer := -1, byte(0)
	for depth := 0; ; {
		if closer == '}' {
			if i, _ = endOfString(data, i); uint(i) >= uint(len(data)) || data[i] != ':' {
				return -1, jumps
			}
			i++
		}
		if uint(i) >= uint(len(data)) {
			return -1, jumps
		}
		switch b := data[i]; {
		case b == '"':
			i, _ = endOfString(data, i)
		case b != '{' && b != '[':
			i = endOfWord(data, i)
		case depth == maxDepth:
			return -1, jumps
		case i+1 < len(data) && data[i+1] == closerOf(b):
			i += 2
		default:
			jumps = append(jumps, jump{int32(i), int32(innermost)})
			i, depth, innermost, closer = i+1, depth+1, len(jumps)-1, closerOf(b)
			continue
		}
		for ; depth > 0 && uint(i) < uint(len(data)) && data[i] == closer; depth-- {
			open := jumps[innermost]
			i++
			jumps[innermost] = jump{int32(i) - open.bytes, int32(len(jumps) - innermost)}
			if innermost = int(open.jumps); innermost >= 0 {
				closer = closerOf(data[jumps[innermost].bytes])
			}
		}
		if depth == 0 {
			return i, jumps
		}
		if uint(i) >= uint(len(data)) || data[i] != ',' {
			return -1, jumps
		}
		i++
	}
}

// closerOf relies on ASCII, in which each closing bracket is two after its opening one.
func closerOf(bracket byte) byte { return bracket + 2 }

// endOfString gives the position after the string that begins at i, or -1. IsPlain is set if it is ASCII without escapes.
func endOfString(data []byte, i int) (end int, isPlain bool) {
	if i >= len(data) || data[i] != '"' {
		return -1, false
	}
	isPlain = true
	for i++; i < len(data); {
		if len(data)-i >= 8 {
			// This sets the top bit of the first of eight bytes that is a quote, a backslash, a control or not ASCII.
			const ones, tops = 0x0101010101010101, 0x8080808080808080
			w := binary.LittleEndian.Uint64(data[i:])
			found := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ') | w) & tops
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch b := data[i]; {
		case b == '"':
			return i + 1, isPlain
		case b == '\\':
			length := escapeLength(data[i:])
			if length == 0 {
				return -1, false
			}
			i, isPlain = i+length, false
		case b < ' ':
			return -1, false
		default:
			i, isPlain = i+1, isPlain && b < utf8.RuneSelf
		}
	}
	return -1, false
}

// escapeLength gives the length of the escape with which some text begins, or zero if it is not valid.
func escapeLength(text []byte) int {
	if len(text) < 2 {
		return 0
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		var code [2]byte
		if n, _ := hex.Decode(code[:], text[2:min(len(text), 6)]); n == len(code) {
			return 6
		}
	}
	return 0
}

// endOfWord gives the position after the number, true, false or null that begins at i, or -1.
func endOfWord(data []byte, i int) int {
	end, onlyDigits := i, true
	for ; end < len(data) && data[end] != ',' && data[end] != '}' && data[end] != ']'; end++ {
		onlyDigits = onlyDigits && data[end]-'0' <= 9
	}
	switch word := data[i:end]; {
	case len(word) == 0:
	case onlyDigits && (word[0] != '0' || len(word) == 1), string(word) == "true", string(word) == "false", string(word) == "null":
		return end
	case (word[0] == '-' || word[0]-'0' <= 9) && word[len(word)-1]-'0' <= 9 && jsontext.Value(word).IsValid():
		return end
	}
	return -1
}
