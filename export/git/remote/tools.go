package remote

// The tools of a git upstream.
const (
	// ToolFetch is a read. It takes a Fetch, and answers with a stream.
	ToolFetch = "fetch"
	// ToolPush is a plan. It takes a Push, and as its input a pack, which may be thin or absent.
	ToolPush = "push"
)

// MaxRefs is how many refs one push may change.
const MaxRefs = 1000

// Fetch is the arguments of ToolFetch.
type Fetch struct {
	// Repo names a repository below a prefix upstream, and is otherwise empty.
	Repo    string  `json:"repo"`
	Service Service `json:"service"`
	// Have is for ServiceKnown.
	Have []string `json:"have,omitempty"`
}

// Service is what a fetch asks for.
type Service string

// The services.
const (
	// ServiceUploadPack connects the stream to git upload-pack, with protocol version 2.
	ServiceUploadPack Service = "upload-pack"
	// ServiceRefs answers with a Listing in JSON.
	ServiceRefs Service = "refs"
	// ServiceKnown answers with a JSON list of those commits in Have that a push need not send.
	ServiceKnown Service = "known"
)

// Listing is a remote's branches and tags.
type Listing struct {
	// Head is the ref of the default branch, or empty if there is none.
	Head string `json:"head"`
	// Refs maps each ref to its object's ID.
	Refs map[string]string `json:"refs"`
}

// Push is the arguments of ToolPush. A client sorts Refs by name and leaves out Forced and Paths,
// which the upstream works out for itself.
type Push struct {
	Repo  string   `json:"repo"`
	Refs  []Update `json:"refs"`
	Paths []string `json:"paths"`
}

// Update moves one ref. Old is empty for a new ref, and New for a deletion.
type Update struct {
	Ref string `json:"ref"`
	Old string `json:"old"`
	New string `json:"new"`
	// Forced means that a branch loses commits, or that a tag moves. A deletion is not forced.
	Forced bool `json:"forced"`
}
