package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

// In a request for offsets, these times stand for the two ends of a partition.
const (
	oldestOffset = -2
	endOffset    = -1
)

// partition is what the brokers say of one partition.
type partition struct {
	id, leader int32
	// first is the offset of the oldest record, and end is the one that the next record will get.
	first, end int64
}

// probe is a survey that also proves the permission to read, which a survey does not need.
func (s *Source) probe(ctx context.Context, client *kgo.Client) ([]partition, error) {
	partitions, err := s.survey(ctx, client)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, source.CallTimeout)
	defer cancel()
	if err := s.fetchNothing(ctx, client, partitions[0]); err != nil {
		return nil, s.explain(err)
	}
	return partitions, nil
}

// survey lists the topic's partitions, of which there is at least one, with their ranges of offsets.
func (s *Source) survey(ctx context.Context, client *kgo.Client) ([]partition, error) {
	ctx, cancel := context.WithTimeout(ctx, source.CallTimeout)
	defer cancel()
	partitions, err := s.listPartitions(ctx, client)
	if err != nil {
		return nil, s.explain(err)
	}
	firsts, err := s.listOffsets(ctx, client, partitions, oldestOffset)
	if err != nil {
		return nil, s.explain(err)
	}
	ends, err := s.listOffsets(ctx, client, partitions, endOffset)
	if err != nil {
		return nil, s.explain(err)
	}
	for i, p := range partitions {
		partitions[i].first, partitions[i].end = firsts[p.id], ends[p.id]
	}
	return partitions, nil
}

func (s *Source) listPartitions(ctx context.Context, client *kgo.Client) ([]partition, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &s.topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	var partitions []partition
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return nil, err
		}
		for _, p := range topic.Partitions {
			partitions = append(partitions, partition{id: p.Partition, leader: p.Leader})
		}
	}
	if len(partitions) == 0 {
		return nil, kerr.UnknownTopicOrPartition
	}
	return partitions, nil
}

// listOffsets gives one end of each partition, by the partition's ID.
func (s *Source) listOffsets(ctx context.Context, client *kgo.Client, partitions []partition, end int64) (map[int32]int64, error) {
	topic := kmsg.NewListOffsetsRequestTopic()
	topic.Topic = s.topic
	for _, p := range partitions {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = p.id, end
		topic.Partitions = append(topic.Partitions, asked)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{topic}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			offsets[p.Partition] = p.Offset
		}
	}
	if len(offsets) != len(partitions) {
		return nil, fmt.Errorf("the brokers gave the offsets of only %d of %d partitions", len(offsets), len(partitions))
	}
	return offsets, nil
}

// fetchNothing fetches from the end of a partition, where there is nothing to get.
func (s *Source) fetchNothing(ctx context.Context, client *kgo.Client, p partition) error {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = p.id, p.end, 1<<10
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.MaxWaitMillis = -1, 10
	request.Topics = []kmsg.FetchRequestTopic{{Topic: s.topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := request.RequestWith(ctx, client.Broker(int(p.leader)))
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
				return err
			}
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
