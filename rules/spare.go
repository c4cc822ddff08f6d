package rules

import (
	"sync"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// These save each request and each entry from growing lists of its own.
var (
	spareRecords   spareLists[record.Record]
	spareDeletions spareLists[Deletion]
	spareWrites    spareLists[Write]
)

// spareLists holds empty lists that are zeroed up to their capacity.
type spareLists[T any] struct{ pool sync.Pool }

func (s *spareLists[T]) take() []T {
	if spare, ok := s.pool.Get().(*[]T); ok {
		return *spare
	}
	return nil
}

func (s *spareLists[T]) give(list []T) {
	if cap(list) > 0 {
		clear(list)
		s.pool.Put(new(list[:0]))
	}
}
