package unwrap

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// skipDamage deals with a line that could not be read to its end. It either moves past the line
// and returns nil, or returns the error that ends the read. gaveEvents says that the line gave
// some before it broke.
func (r *Reader) skipDamage(in *lookahead.Reader, at path, damage error, gaveEvents bool) error {
	if err := inputError(in); err != nil {
		return err
	}
	reason := jsonwalk.Reason(damage)
	inList := !at.inString() && r.events.Item > 0
	switch {
	case errors.Is(damage, audit.ErrTooLarge) && (r.isRequest || at.inString()):
		return damage
	case at.inString() && !gaveEvents:
		// Most text in a wrapper was never meant to be JSON, so this is not counted.
	case r.isRequest && !at.inString() && (gaveEvents || inList):
		// The rest of the batch cannot be found, so the sender must learn that it did not arrive.
		return fmt.Errorf("%s: %s", r.events.Position(), reason)
	case inList:
		r.events.Skip(reason + "; the rest of the list is not read")
	default:
		r.events.Skip(reason)
	}
	skipRestOfDocument(in)
	return nil
}

// inputError returns the error of the input itself, such as a lost connection, or nil.
func inputError(in *lookahead.Reader) error {
	if err := in.Err(); err != nil {
		return fmt.Errorf("reading line %d: %w", in.Line(), err)
	}
	return nil
}

// innerLine matches a line from the inside of an indented document.
var innerLine = regexp.MustCompile(`\A([ \t]+([^{ \t]|\{\s|\{\}|\z)|[\]}])`)

// skipRestOfDocument moves past the rest of a line, and past the lines after it that belong to the
// same indented document. An object in those may be part of a body, and must not pass for an event.
func skipRestOfDocument(in *lookahead.Reader) {
	in.SkipLine()
	for innerLine.Match(in.Head(64)) {
		in.SkipLine()
	}
}
