package host

// Codex's sandbox also makes .git read-only, so git has to leave it: an open socket would not be enough.
// aacall leaves it in the same way, so the sandbox stays closed to every socket.
// A command line leaves it only if each of its parts has a rule, which is why cd has one.
const codexRules = `# Written by "aactl host sandbox", so that git and aacall can reach the approval gate with Codex's sandbox on.
# Changes here are overwritten. A stricter rule in another file of this folder wins.
prefix_rule(pattern = ["git", ["push", "fetch", "pull", "clone", "ls-remote"]], decision = "allow")
prefix_rule(pattern = ["aacall"], decision = "allow")
prefix_rule(pattern = ["cd"], decision = "allow")
`

func withRules(_ []byte, _ string, open bool) ([]byte, error) {
	if !open {
		return nil, nil
	}
	return []byte(codexRules), nil
}

func codexSandboxState(text []byte, _ string) (SandboxState, error) {
	if string(text) != codexRules {
		return Blocked, nil
	}
	return Open, nil
}
