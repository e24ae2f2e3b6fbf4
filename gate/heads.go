package gate

import "time"

// headInterval is the least time between two reports of the chain's head.
const headInterval = time.Second

// reportHeads logs the chain's head as it moves. Where the log is the journal, that is a copy which
// the daemon's own account cannot rewrite.
func (g *Gate) reportHeads() {
	for g.open.Err() == nil {
		logged, unsubscribe := g.notifier.subscribe(topicLog)
		g.reportHead()
		// An empty log has no head, so its first is not held back.
		pause := time.After(headInterval * time.Duration(min(g.reported.Seq, 1)))
		select {
		case <-logged:
		case <-g.open.Done():
		}
		unsubscribe()
		select {
		case <-pause:
		case <-g.open.Done():
		}
	}
}

func (g *Gate) reportHead() {
	if head, err := g.store.Head(); err == nil && head != g.reported {
		g.log.Info("head", "seq", head.Seq, "hash", head.Hash)
		g.reported = head
	}
}
