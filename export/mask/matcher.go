package mask

// matcher finds many patterns in one pass over a text. It is an Aho-Corasick automaton.
type matcher struct {
	nodes []node
	// first holds the children of the root, which is node 0, by their byte.
	first [256]int32
}

// node stands for a prefix of a pattern. Its children form a list, which keeps a large credential's trie small.
type node struct {
	char           byte
	child, sibling int32
	// fallback is the node of the longest proper suffix.
	fallback int32
	depth    int32
	// match is the length of the longest pattern that ends here.
	match int32
}

func newMatcher(patterns []string) *matcher {
	m := &matcher{nodes: make([]node, 1)}
	for _, pattern := range patterns {
		m.add(pattern)
	}
	// A fallback is nearer to the root than its node, so the nodes are visited breadth first.
	for queue := []int32{0}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for i := m.nodes[parent].child; i != 0; i = m.nodes[i].sibling {
			if n := &m.nodes[i]; parent != 0 {
				n.fallback = m.step(m.nodes[parent].fallback, n.char)
				n.match = max(n.match, m.nodes[n.fallback].match)
			}
			queue = append(queue, i)
		}
	}
	return m
}

func (m *matcher) add(pattern string) {
	at := int32(0)
	for _, char := range []byte(pattern) {
		next := m.child(at, char)
		if next == 0 {
			next = int32(len(m.nodes))
			m.nodes = append(m.nodes, node{char: char, sibling: m.nodes[at].child, depth: m.nodes[at].depth + 1})
			if m.nodes[at].child = next; at == 0 {
				m.first[char] = next
			}
		}
		at = next
	}
	m.nodes[at].match = m.nodes[at].depth
}

// child returns the child of parent for char, or 0 if there is none.
func (m *matcher) child(parent int32, char byte) int32 {
	if parent == 0 {
		return m.first[char]
	}
	i := m.nodes[parent].child
	for i != 0 && m.nodes[i].char != char {
		i = m.nodes[i].sibling
	}
	return i
}

func (m *matcher) step(at int32, char byte) int32 {
	for {
		if next := m.child(at, char); next != 0 || at == 0 {
			return next
		}
		at = m.nodes[at].fallback
	}
}

// scan reports the longest match that ends at each position. It returns the length of the longest
// end of text that more text could turn into a match.
func (m *matcher) scan(text string, found func(start, end int)) (partial int) {
	at := int32(0)
	for i := range len(text) {
		if at = m.step(at, text[i]); m.nodes[at].match > 0 {
			found(i+1-int(m.nodes[at].match), i+1)
		}
	}
	for at != 0 && m.nodes[at].child == 0 {
		at = m.nodes[at].fallback
	}
	return int(m.nodes[at].depth)
}
