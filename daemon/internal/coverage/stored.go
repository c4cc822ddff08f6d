package coverage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"
)

// The bucket has the key presenceKey, and the clusters' records in a few shards, so that a fleet needs
// only a few writes. Each value is a byte for its format, and then JSON compressed with S2. Any replica
// may change one, by compare-and-set.
const (
	bucket      = "kubewitness-coverage"
	format      = 1
	presenceKey = "presence"
	shards      = 16

	callTimeout = 5 * time.Second
	maxPlain    = 64 << 20
)

// shard has records by cluster.
type shard map[string]*record

func shardKey(n uint32) string { return "clusters." + strconv.Itoa(int(n)) }

func shardKeyOf(cluster string) string {
	h := fnv.New32a()
	h.Write([]byte(cluster))
	return shardKey(h.Sum32() % shards)
}

// presence tells when the daemon could take batches.
type presence struct {
	// Last is when a replica last could. Stopped is set if it then stopped in good order.
	Last     time.Time `json:"last,omitzero"`
	Stopped  bool      `json:"stopped,omitempty"`
	Absences []absence `json:"absences,omitempty"`
}

// load gives the zero value for a key that is missing or damaged.
func load[T any](ctx context.Context, t *Tracker, key string) (value T, revision uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	entry, err := t.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return value, 0, nil
	} else if err != nil {
		return value, 0, fmt.Errorf("reading bucket %s: %w", bucket, err)
	}
	data := entry.Value()
	if len(data) > 0 && data[0] > format {
		return value, 0, fmt.Errorf("bucket %s is stored in format %d by a newer kubewitness; this one reads format %d", bucket, data[0], format)
	}
	var decoded T
	if err := decode(data, &decoded); err != nil {
		if _, reported := t.damaged.LoadOrStore(entry.Revision(), true); !reported {
			t.Damage.Report("", "passing over a record of gaps that cannot be read", "bucket", bucket, "key", key, "error", err)
		}
		return value, entry.Revision(), nil
	}
	return decoded, entry.Revision(), nil
}

func decode[T any](data []byte, into *T) error {
	if len(data) == 0 {
		return errors.New("it is empty")
	}
	if size, err := s2.DecodedLen(data[1:]); err != nil || size > maxPlain {
		return errors.New("its length is wrong")
	}
	plain, err := s2.Decode(nil, data[1:])
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, into)
}

// update stores what change makes of a value, unless that is the same. If another replica has written
// meanwhile, it calls change again.
func update[T any](ctx context.Context, t *Tracker, key string, change func(*T)) (T, error) {
	const maxTries = 10
	for try := 1; ; try++ {
		value, revision, err := load[T](ctx, t, key)
		if err != nil {
			return value, err
		}
		before, _ := json.Marshal(value) // The types here hold nothing that JSON cannot.
		change(&value)
		after, _ := json.Marshal(value)
		if bytes.Equal(before, after) {
			return value, nil
		}
		writing, cancel := context.WithTimeout(ctx, callTimeout)
		_, err = t.kv.Update(writing, key, append([]byte{format}, s2.Encode(nil, after)...), revision)
		cancel()
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused || try == maxTries {
			if err != nil {
				err = fmt.Errorf("writing to bucket %s: %w", bucket, err)
			}
			return value, err
		}
	}
}
