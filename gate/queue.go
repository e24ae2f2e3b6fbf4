package gate

// QueueStatus is the work on one destination.
type QueueStatus struct {
	Name string `json:"name"`
	// Running is the proposal that is being carried out, if there is one.
	Running string `json:"running,omitempty"`
	// Waiting are the approved proposals, in the order of their turns.
	Waiting []string `json:"waiting,omitempty"`
	// BlockedBy is an unknown outcome whose call may still be running. Nothing is claimed meanwhile.
	BlockedBy string `json:"blockedBy,omitempty"`
}
