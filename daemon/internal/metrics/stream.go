package metrics

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/proto"
)

// The Prometheus library encodes a metric only once it has all of its series in memory, at about 600
// bytes each. This file has it encode kubewitness_deletions_total in pieces that reuse their memory,
// and joins those into the bytes that the whole would have given.

const seriesPerPiece = 256

// writeDeletions writes nothing if there are no samples.
func writeDeletions(w io.Writer, format expfmt.Format, samples []deletionSample) error {
	if len(samples) == 0 {
		return nil
	}
	switch format.FormatType() {
	case expfmt.TypeTextPlain:
		return writeText(w, format, pieces(samples, seriesPerPiece))
	case expfmt.TypeProtoDelim:
		return writeProtobuf(w, format, pieces(samples, seriesPerPiece))
	default: // Protobuf's two text forms are only for debugging, so they get one piece.
		var err error
		for whole := range pieces(samples, len(samples)) {
			err = expfmt.NewEncoder(w, format).Encode(whole)
		}
		return err
	}
}

// pieces yields the metric several times over, each time with the next few series. A piece is valid until the next.
func pieces(samples []deletionSample, size int) iter.Seq[*dto.MetricFamily] {
	room, pairs := make([]deletionMetric, min(size, len(samples))), labelPairs{}
	piece := &dto.MetricFamily{Name: new(deletionsName), Help: new(deletionsHelp), Type: dto.MetricType_COUNTER.Enum()}
	return func(yield func(*dto.MetricFamily) bool) {
		for some := range slices.Chunk(samples, size) {
			piece.Metric = piece.Metric[:0]
			for i := range some {
				piece.Metric = append(piece.Metric, room[i].fill(&some[i], pairs))
			}
			if !yield(piece) {
				return
			}
		}
	}
}

// writeText keeps the HELP and TYPE lines of the first piece only.
func writeText(w io.Writer, format expfmt.Format, all iter.Seq[*dto.MetricFamily]) error {
	var buffer bytes.Buffer
	encoder, first := expfmt.NewEncoder(&buffer, format), true
	for piece := range all {
		buffer.Reset()
		if err := encoder.Encode(piece); err != nil {
			return err
		}
		lines := buffer.Bytes()
		for !first && bytes.HasPrefix(lines, []byte("#")) {
			_, lines, _ = bytes.Cut(lines, []byte("\n"))
		}
		if _, err := w.Write(lines); err != nil {
			return err
		}
		first = false
	}
	return nil
}

// writeProtobuf writes one message after its length. In protobuf, messages that follow each other read
// as one with their lists joined, so each piece but the first is written with only its series.
func writeProtobuf(w io.Writer, format expfmt.Format, all iter.Seq[*dto.MetricFamily]) error {
	escaping := format.ToEscapingScheme()
	messages := func(yield func(*dto.MetricFamily) bool) {
		first := true
		for piece := range all {
			message := model.EscapeMetricFamily(piece, escaping)
			if !first {
				message = &dto.MetricFamily{Metric: message.Metric}
			}
			if !yield(message) {
				return
			}
			first = false
		}
	}
	length := 0
	for message := range messages {
		length += proto.Size(message)
	}
	data := binary.AppendUvarint(nil, uint64(length))
	for message := range messages {
		var err error
		if data, err = (proto.MarshalOptions{}).MarshalAppend(data, message); err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
		data = data[:0]
	}
	return nil
}
