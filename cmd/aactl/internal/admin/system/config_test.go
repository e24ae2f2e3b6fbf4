package system

import "testing"

func TestWithOwner(t *testing.T) {
	for before, want := range map[string]string{
		"":                                      "owner = \"bo\"\n",
		"# owner = \"al\"\nttl = '1h'":          "owner = \"bo\"\n# owner = \"al\"\nttl = '1h'",
		"\uFEFF# a\r\n":                         "\uFEFFowner = \"bo\"\r\n# a\r\n",
		"\uFEFF# a\r\nowner='al' # b\r\n":       "\uFEFF# a\r\nowner=\"bo\" # b\r\n",
		"\"owner\" = \"\"":                      "\"owner\" = \"bo\"",
		"owner = 1000\n":                        "owner = \"bo\"\n",
		"owner = 'bo'\n":                        "owner = 'bo'\n",
		"owner = \"\"\"\nal\"\"\"\n":            "owner = \"bo\"\n",
		"[upstream.x]\nowner = \"al\"\n":        "owner = \"bo\"\n[upstream.x]\nowner = \"al\"\n",
		"a = '''\nowner = \"x\"\n'''\nowner=''": "a = '''\nowner = \"x\"\n'''\nowner=\"bo\"",
	} {
		got := Config(before).WithOwner("bo")
		if string(got) != want || got.Owner() != "bo" {
			t.Errorf("%q became %q with owner %q, want %q", before, got, got.Owner(), want)
		}
	}
}

func TestWithLent(t *testing.T) {
	const list = "# The program folders that agents may read. After a change, run `sudo aactl setup`.\nlend = [\n  \"~/a\",\n]\n"
	for before, want := range map[string]string{
		"owner = 'bo'": "owner = 'bo'\n" + list,
		"owner = 'bo' # me\n\n# mine\n[limits]\n": "owner = 'bo' # me\n" + list + "\n# mine\n[limits]\n",
		"\uFEFFlend = [ # [x]\r\n '~/b']\r\n":     "\uFEFFlend = [\r\n  \"~/a\", # [x]\r\n '~/b']\r\n",
		"lend=[]\n":                               "lend=[\n  \"~/a\",]\n",
	} {
		got := Config(before).WithLent([]string{"~/a"})
		if string(got) != want || got.Lent()[0] != "~/a" {
			t.Errorf("%q became %q, want %q", before, got, want)
		}
	}
	if Config("lend = []").Lent() == nil || Config("").Lent() != nil {
		t.Error("an empty list is not told from none")
	}
}
