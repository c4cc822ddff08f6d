// Package auditlog is the home of the packages that read audit logs. It has no code of its own.
//
//   - event has the types that the others hand out.
//   - decode reads what an apiserver writes, which is EventLists and JSON lines. It guesses nothing.
//   - unwrap finds events in what forwarders and log stores make of them, and salvages cut ones.
//   - files reads files on every core, and merges them by time.
//
// Each imports only those above it. The exported package audit is a thin wrapper around them.
package auditlog
