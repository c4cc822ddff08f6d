package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// minSecret is the length of the shortest secret. No work is done to slow down guessing, so it must be random.
const minSecret = 32

// Key seals and opens blocks.
type Key struct {
	master []byte
	// id is in the subject of all that the key seals, and tells nothing of the key.
	id string
}

// NewKey makes a key from a secret.
func NewKey(secret string) (*Key, error) {
	if len(secret) < minSecret {
		return nil, fmt.Errorf("want at least %d random characters, such as `openssl rand -hex 32` prints", minSecret)
	}
	master := derive([]byte("kubewitness vault"), []byte(secret))
	return &Key{master: master, id: hex.EncodeToString(derive(master, []byte("id"))[:6])}, nil
}

// String keeps the key out of logs.
func (k *Key) String() string { return k.id }

func derive(key, data []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return mac.Sum(nil)
}

// forBlock gives the AES-GCM of one block. Each block has a key of its own, made from its random
// salt, so there is no limit to how many blocks one secret may seal.
func (k *Key) forBlock(salt []byte) cipher.AEAD {
	block, _ := aes.NewCipher(derive(k.master, salt)) // It fails only for a key of the wrong length.
	sealer, _ := cipher.NewGCM(block)                 // It fails only for a cipher other than AES.
	return sealer
}
