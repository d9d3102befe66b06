package lockstore

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// RecordFormat is the version of the records that this build writes, and the newest that it reads.
const RecordFormat = 2

// ErrTooLarge means that a record does not fit an item, even compressed.
var ErrTooLarge = errors.New("the record does not fit an item of the lock table")

const (
	// maxRecord bounds what a record may unpack to.
	maxRecord = 64 << 20
	// packFrom is the size from which compressing pays: DynamoDB counts reads in units of 4 KB.
	packFrom = 4000
)

// Record is a JSON document that is kept beside the locks.
type Record struct {
	Address
	// Revision is the one that was read. A write succeeds only while the stored item still has it.
	Revision string
	Format   int
	// JSON is nil for a record that does not exist, or that has expired.
	JSON    []byte
	Expires time.Time
}

type envelope struct {
	Format int             `json:"format"`
	Gzip   []byte          `json:"gzip,omitempty"`
	JSON   json.RawMessage `json:"json,omitempty"`
}

// At names a record. A group is a pull request's number, or a word for records that belong to none.
func (t *Table) At(group, name string) Address {
	return Address{Partition: t.Repository + "#" + group, Name: name}
}

// Read returns one record.
func (t *Table) Read(ctx context.Context, at Address) (Record, error) {
	item, err := t.Store.Get(ctx, at)
	if err != nil {
		return Record{}, err
	}
	item.Address = at
	return unpack(item)
}

// ReadAll returns the records whose names start with the prefix's, in the order of their names.
func (t *Table) ReadAll(ctx context.Context, prefix Address) ([]Record, error) {
	items, err := t.Store.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	records := make([]Record, 0, len(items))
	for _, item := range items {
		record, err := unpack(item)
		if err != nil {
			return nil, err
		}
		if record.JSON != nil {
			records = append(records, record)
		}
	}
	return records, nil
}

// Write stores the record, or deletes it if it has no JSON. It returns ErrConflict if another has written since the read.
func (t *Table) Write(ctx context.Context, record Record) error {
	if record.JSON == nil {
		if record.Revision == "" {
			return nil
		}
		return t.Store.Delete(ctx, record.Address, record.Revision)
	}
	data, err := pack(record)
	if err != nil {
		return err
	}
	return t.Store.Put(ctx, Item{Address: record.Address, Revision: rand.Text(), Data: data, Expires: record.Expires}, record.Revision)
}

// Update changes a record atomically, and writes nothing if change leaves it as it is. change may run again, on its own result too.
func (t *Table) Update(ctx context.Context, at Address, change func(*Record) error) error {
	return t.Retry(ctx, func() error {
		before, err := t.Read(ctx, at)
		if err != nil {
			return err
		}
		after := before
		if err := change(&after); err != nil {
			return err
		}
		if bytes.Equal(before.JSON, after.JSON) && before.Expires.Equal(after.Expires) {
			return nil
		}
		return t.Write(ctx, after)
	})
}

func pack(record Record) ([]byte, error) {
	if len(record.JSON) > maxRecord {
		return nil, ErrTooLarge // It might pack small enough, and could then never be read.
	}
	if len(record.JSON) < packFrom && record.Format > 1 {
		return fmt.Appendf(nil, `{"format":%d,"json":%s}`, record.Format, record.JSON), nil
	}
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err := zip.Write(record.JSON)
	if err := errors.Join(err, zip.Close()); err != nil {
		return nil, err
	}
	data, err := json.Marshal(envelope{Format: record.Format, Gzip: packed.Bytes()})
	if len(data) > MaxData {
		return nil, ErrTooLarge
	}
	return data, err
}

func unpack(item Item) (Record, error) {
	record := Record{Address: item.Address, Revision: item.Revision}
	// DynamoDB deletes an expired item up to two days late.
	expired := !item.Expires.IsZero() && !item.ReadAt.Before(item.Expires)
	if item.Revision == "" || expired {
		return record, nil
	}
	var stored envelope
	err := json.Unmarshal(item.Data, &stored)
	if stored.Format > RecordFormat {
		return record, fmt.Errorf("the records of %s were written by a newer furrow: upgrade furrow", item.Partition)
	}
	if err != nil || stored.Format < 1 {
		return record, damaged(item)
	}
	record.Format, record.JSON, record.Expires = stored.Format, stored.JSON, item.Expires
	if stored.JSON != nil {
		return record, nil
	}
	zip, err := gzip.NewReader(bytes.NewReader(stored.Gzip))
	if err == nil {
		record.JSON, err = io.ReadAll(io.LimitReader(zip, maxRecord))
	}
	if err != nil {
		return record, damaged(item)
	}
	return record, nil
}

// CommentLease waits for the sole right to write a pull request's comment and statuses.
func (t *Table) CommentLease(ctx context.Context, pull int) (*Lease, error) {
	return t.pullLease(ctx, pull, "turn", nil)
}

// MergeLease waits for the sole right to plan, apply or clean up for a merged pull request.
func (t *Table) MergeLease(ctx context.Context, pull int, waiting func(*HeldError)) (*Lease, error) {
	return t.pullLease(ctx, pull, "merge", waiting)
}

// Merging reports whether a job has the merge lease.
func (t *Table) Merging(ctx context.Context, pull int) (bool, error) {
	item, err := t.Store.Get(ctx, t.At(fmt.Sprint(pull), "merge"))
	if err != nil {
		return false, err
	}
	lock, err := decodeLock(item)
	return lock.Lease != nil, err
}

func (t *Table) pullLease(ctx context.Context, pull int, name string, waiting func(*HeldError)) (*Lease, error) {
	return t.lease(ctx, LeaseRequest{Owner: Owner{Pull: pull}, Waiting: waiting}, []Address{t.At(fmt.Sprint(pull), name)})
}
