package history

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

func TestShrinkingChangesNoByte(t *testing.T) {
	var plain, shrunk Block
	for i := range 300 {
		d := &rules.Deletion{Actor: alert.Actor{User: fmt.Sprint("user-", i%140)}, Objects: []rules.Deleted{{Namespace: fmt.Sprint(i % 7), Name: "a"}}}
		plain.Add(d)
		shrunk.Add(d)
		shrunk.Shrink()
	}
	if !bytes.Equal(plain.Bytes(), shrunk.Bytes()) {
		t.Errorf("%d bytes have become %d", plain.Size(), shrunk.Size())
	}
}

func TestABlockThatIsResetIsLikeANewOne(t *testing.T) {
	var b Block
	for piece := range Pieces(sample()) {
		b.Add(piece)
	}
	b.Reset()
	b.Add(&sample()[1])
	if want := pack(sample()[1:2]); !bytes.Equal(b.Bytes(), want) {
		t.Errorf("got %q, want %q", b.Bytes(), want)
	}
}
