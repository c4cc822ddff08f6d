package snapshot

import "github.com/kubewitness/kubewitness/rules/internal/record"

// Outages is the section of package outage, which works on these very types.
type Outages struct {
	// Health is by the record.ObjectKey of a Service or a workload.
	Health Recent[uint64, Health] `cbor:"1,keyasint,omitempty"`
	// Admitted has when a controller last made a pod in each namespace, and WorkedAt when each outage last ended.
	Admitted Recent[string, record.Time] `cbor:"2,keyasint,omitempty"`
	WorkedAt Recent[uint64, record.Time] `cbor:"3,keyasint,omitempty"`
	Open     map[uint64]*OpenOutage      `cbor:"4,keyasint,omitempty"`
	Nodes    map[string]*Node            `cbor:"5,keyasint,omitempty"`
	// SliceAt is the time of the last EndpointSlice whose body the log held.
	SliceAt record.Time `cbor:"6,keyasint,omitempty"`
	// ReportsFrom is the time of the first report by a kubelet.
	ReportsFrom record.Time `cbor:"7,keyasint,omitempty"`
	// These are the times of the last pod in the cluster to be made by a controller, and to be scheduled or evicted.
	PodMadeAt  record.Time `cbor:"8,keyasint,omitempty"`
	PodMovedAt record.Time `cbor:"9,keyasint,omitempty"`
	// StatusAt is the time of the last status that a controller gave a workload.
	StatusAt record.Time `cbor:"11,keyasint,omitempty"`
	TidiedAt record.Time `cbor:"10,keyasint,omitempty"`
}

// Health is what the last signs showed of a Service or a workload.
type Health struct {
	// Parts are a Service's EndpointSlices. Anything else has one part.
	Parts []Part `cbor:"1,keyasint,omitempty"`
	// Pod is one that was ready at ReadyAt, the last time that any was.
	Pod     string      `cbor:"2,keyasint,omitempty"`
	ReadyAt record.Time `cbor:"3,keyasint,omitempty"`
	// DisturbedAt is when something other than a workload's controller last began to remove its pods.
	DisturbedAt record.Time `cbor:"4,keyasint,omitempty"`
}

// Part is stored as an array, so the order of its fields is the format.
type Part struct {
	_       struct{} `cbor:",toarray"`
	Slice   record.Mark
	At      record.Time
	IsReady bool
}

// OpenOutage is an outage that has begun and not ended. The numbers below 20 belong to record.Outage.
type OpenOutage struct {
	record.Outage
	// Request is the first that showed it, and LastSign the time of the latest.
	Request  *record.Request `cbor:"20,keyasint,omitempty"`
	LastSign record.Time     `cbor:"21,keyasint,omitempty"`
	// WorkedAt is when its subject was last seen to work, or zero if the log has never shown that. Pod is as in Health.
	WorkedAt record.Time `cbor:"22,keyasint,omitempty"`
	Pod      string      `cbor:"23,keyasint,omitempty"`
	// LookAt is the time of arrival after which it next needs attention, or zero.
	LookAt record.Time `cbor:"24,keyasint,omitempty"`
	// Chain and Harm are set once it has been handed on.
	Chain  *record.Chain `cbor:"25,keyasint,omitempty"`
	Harm   *record.Harm  `cbor:"26,keyasint,omitempty"`
	BackAt record.Time   `cbor:"27,keyasint,omitempty"`
	// Relapse is set while something that was back is down again, and that has not been looked at.
	Relapse *OpenOutage `cbor:"29,keyasint,omitempty"`
	// RoutineDays is as Days in Routine.
	RoutineDays int32 `cbor:"28,keyasint,omitempty"`
}

// Node is what is known of one node. Any of its times may be zero.
type Node struct {
	HeardAt    record.Time `cbor:"1,keyasint,omitempty"`
	JoinedAt   record.Time `cbor:"2,keyasint,omitempty"`
	ReportedAt record.Time `cbor:"3,keyasint,omitempty"`
	DeletedAt  record.Time `cbor:"4,keyasint,omitempty"`
	// Cordon is the request that cordoned it, or nil. UncordonedAt is when it was last seen to take pods.
	Cordon       *record.Request `cbor:"5,keyasint,omitempty"`
	UncordonedAt record.Time     `cbor:"6,keyasint,omitempty"`
	// Refusal is the first time that its kubelet was turned away since it last reported, and RefusedAt the time of the latest.
	Refusal   *record.Request `cbor:"7,keyasint,omitempty"`
	RefusedAt record.Time     `cbor:"8,keyasint,omitempty"`
}

// Print is the mark of a setting, as the write at some time left it. It is stored as an array, so the order of its fields is the format.
type Print struct {
	_    struct{} `cbor:",toarray"`
	Mark record.Mark
	At   record.Time
}

// MemberOutage is what an incident keeps of an alert about an outage.
type MemberOutage struct {
	record.Outage
	Chain *record.Chain `cbor:"20,keyasint,omitempty"`
}
