package repair

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/damage"
)

// maxPerBlock is the most messages that one block can hold. When the end of a stream is lost,
// nothing says how many messages it had, so this many sequence numbers are left unused.
const maxPerBlock = 8 << 20 / emptyMessageSize

// stream is one stream's files, and what has been learned from them so far.
type stream struct {
	name, dir string
	keepDir   string // takes the originals of rewritten blocks
	reporter  *damage.Reporter

	subjects []string // those that the stream takes; nil if its settings are lost
	// lastSeq is the highest sequence number that may have been used.
	lastSeq uint64
	// mended has the new contents of damaged blocks, by number.
	mended map[int][]byte
	// changed is true if the stream is no longer as NATS left it.
	changed bool
}

func (s *stream) report(message, file string, attributes ...any) {
	s.reporter.Report("", message, append([]any{"stream", s.name, "file", file}, attributes...)...)
}

func (s *stream) repair() error {
	settings, err := s.checkSettings(s.dir, s.name)
	if err != nil {
		return err
	}
	var parsed struct {
		Subjects []string `json:"subjects"`
	}
	if json.Unmarshal(settings, &parsed) == nil {
		s.subjects = parsed.Subjects
	}
	if err := s.checkIndex(); err != nil {
		return err
	}
	lastBlock, err := s.checkBlocks()
	if err != nil {
		return err
	}
	if err := s.checkReaders(); err != nil {
		return err
	}
	if s.changed {
		if err := s.writeRepairs(lastBlock); err != nil {
			return err
		}
	}
	return s.forgetSizes()
}

// checkBlocks reads every message, and returns the number of the last block that there has been.
func (s *stream) checkBlocks() (lastBlock int, err error) {
	sizes, err := s.blockSizes()
	if err != nil {
		return 0, err
	}
	atStop := s.sizesAtStop()
	numbers := slices.AppendSeq(slices.Collect(maps.Keys(sizes)), maps.Keys(atStop))
	slices.Sort(numbers)
	s.mended = map[int][]byte{}
	var buffer bytes.Buffer
	for _, number := range slices.Compact(numbers) {
		file := s.blockFile(number)
		if err := readInto(&buffer, file); ignoreMissing(err) != nil {
			return 0, err
		}
		data := buffer.Bytes()
		found := scanBlock(data, s.blockOwner(number), s.subjects)
		for _, bad := range found.damaged {
			s.report("passing over damaged messages in a stream; all others are kept", file, "offset", bad.start, "bytes", bad.end-bad.start)
			s.changed = true
		}
		if len(found.damaged) > 0 {
			s.mended[number] = without(data, found.damaged)
		}
		endIsLost := len(found.damaged) > 0 && found.damaged[len(found.damaged)-1].end == len(data)
		if missing := atStop[number] - int64(len(data)); missing > 0 && !endIsLost {
			s.report("the end of a stream's file is missing; all other messages are kept", file, "bytes", missing)
			s.changed, endIsLost = true, true
		}
		// A later message shows where the lost ones ended. Until one is found, assume the worst.
		if found.lastMessage > 0 {
			s.lastSeq = found.lastMessage
		}
		s.lastSeq = max(s.lastSeq, found.lastTombstone)
		if endIsLost {
			s.lastSeq += maxPerBlock
		}
		lastBlock = number
	}
	return lastBlock, nil
}

// writeRepairs first adds a block that holds only a tombstone for an unused sequence number. NATS
// goes on from that number, and the unknown block also makes it rebuild its index. The damaged
// blocks are replaced afterwards, so that a crash in between cannot hide the need for either.
func (s *stream) writeRepairs(lastBlock int) error {
	next := lastBlock + 1
	if err := os.MkdirAll(filepath.Dir(s.blockFile(next)), 0o700); err != nil {
		return err
	}
	if err := replaceFile(s.blockFile(next), tombstone(s.lastSeq+1, time.Now(), s.blockOwner(next))); err != nil {
		return err
	}
	for number, data := range s.mended {
		// The original is only for the operator to look at, so failing to keep it stops nothing.
		if os.MkdirAll(s.keepDir, 0o700) == nil {
			_ = os.Link(s.blockFile(number), filepath.Join(s.keepDir, fmt.Sprintf("%s-%d.blk", s.blockOwner(number), time.Now().Unix())))
		}
		if err := replaceFile(s.blockFile(number), data); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) blockFile(number int) string {
	return filepath.Join(s.dir, "msgs", strconv.Itoa(number)+".blk")
}

func (s *stream) blockOwner(number int) string { return s.name + "-" + strconv.Itoa(number) }

// blockSizes gives the size of each block, by its number.
func (s *stream) blockSizes() (map[int]int64, error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, "msgs"))
	sizes := map[int]int64{}
	for _, entry := range entries {
		name, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if number, err := strconv.Atoi(name); isBlock && err == nil {
			info, err := entry.Info()
			if err != nil {
				return nil, err
			}
			sizes[number] = info.Size()
		}
	}
	return sizes, ignoreMissing(err)
}

func readInto(buffer *bytes.Buffer, file string) error {
	buffer.Reset()
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = buffer.ReadFrom(f)
	return err
}
