package git

import (
	"io"
	"testing"
	"testing/synctest"
	"time"
)

type slowSender struct{}

func (slowSender) Read(into []byte) (int, error) {
	time.Sleep(time.Hour)
	return len(into), nil
}

func TestUnpackingGetsTimeForItsSizeAndNotForTheSendersPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timer := time.NewTimer(unpackTime)
		pack := &timedReader{slowSender{}, time.Now().Add(unpackTime), timer}
		if _, err := io.ReadFull(pack, make([]byte, 3<<20)); err != nil {
			t.Fatal(err)
		}
		received := time.Now()
		if left := (<-timer.C).Sub(received); left != unpackTime+3*time.Second {
			t.Errorf("3 MiB leave %s to unpack them", left)
		}
	})
}
