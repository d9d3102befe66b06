package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/furrow-ci/furrow/internal/pull"
	"github.com/furrow-ci/furrow/lockstore"
)

// ErrWrongKey means that the key is not that of the kept state.
var ErrWrongKey = errors.New("the key does not open the kept state: take it from furrow's comment, or from the log of the apply")

// pieceSize leaves room for two rounds of base64 in an item.
const pieceSize = 200_000

// Unsaved keeps the states that could not be pushed, until they are. The table gets them encrypted, and never gets the key.
type Unsaved struct{ Table *lockstore.Table }

// Kept describes a kept state.
type Kept struct {
	pull.ID
	// Lease is the token of the apply that made it.
	Lease  string `json:"lease"`
	Pull   int    `json:"pull,omitempty"`
	Pieces int    `json:"pieces"`
}

type piece struct {
	Data []byte `json:"data"`
}

func (u Unsaved) at(id pull.ID) lockstore.Address {
	return u.Table.At("unsaved", lockstore.Key(id).String())
}

func (u Unsaved) pieceAt(kept Kept, i int) lockstore.Address {
	return u.Table.At("unsaved#"+kept.Lease, fmt.Sprintf("%06d", i))
}

func sealer(key string) (cipher.AEAD, error) {
	// The key is 130 random bits, so one hash is enough to give it the right length.
	sum := sha256.Sum256([]byte(strings.ToUpper(strings.TrimSpace(key))))
	block, err := aes.NewCipher(sum[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Keep stores a state, and returns the only copy of its key.
func (u Unsaved) Keep(ctx context.Context, kept Kept, state []byte) (key string, err error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err = zip.Write(state)
	if err := errors.Join(err, zip.Close()); err != nil {
		return "", err
	}
	key = rand.Text()
	seal, err := sealer(key)
	if err != nil {
		return "", err
	}
	for data := range slices.Chunk(seal.Seal(nil, nil, packed.Bytes(), nil), pieceSize) {
		err := u.Table.Update(ctx, u.pieceAt(kept, kept.Pieces), func(record *lockstore.Record) error { return marshal(record, piece{data}) })
		if err != nil {
			return "", err
		}
		kept.Pieces++
	}
	return key, u.Table.Update(ctx, u.at(kept.ID), func(record *lockstore.Record) error { return marshal(record, kept) })
}

// Find returns one with no Lease if the project has no kept state.
func (u Unsaved) Find(ctx context.Context, id pull.ID) (Kept, error) {
	record, err := u.Table.Read(ctx, u.at(id))
	if err != nil {
		return Kept{}, err
	}
	return unmarshal[Kept](record)
}

// Open returns the state, with the first of the keys that fits.
func (u Unsaved) Open(ctx context.Context, kept Kept, keys []string) ([]byte, error) {
	var sealed []byte
	for i := range kept.Pieces {
		record, err := u.Table.Read(ctx, u.pieceAt(kept, i))
		if err != nil {
			return nil, err
		}
		stored, err := unmarshal[piece](record)
		if err != nil {
			return nil, err
		}
		sealed = append(sealed, stored.Data...)
	}
	for _, key := range keys {
		seal, err := sealer(key)
		if err != nil {
			return nil, err
		}
		packed, err := seal.Open(nil, nil, sealed, nil)
		if err != nil {
			continue
		}
		zip, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(zip)
	}
	return nil, ErrWrongKey
}

// Drop deletes a state that has been pushed.
func (u Unsaved) Drop(ctx context.Context, kept Kept) error {
	addresses := []lockstore.Address{u.at(kept.ID)}
	for i := range kept.Pieces {
		addresses = append(addresses, u.pieceAt(kept, i))
	}
	for _, at := range addresses {
		if err := remove(ctx, u.Table, at); err != nil {
			return err
		}
	}
	return nil
}
