package loopback

import (
	"net"
	"net/netip"
	"os"
	"testing"
)

func TestPeerUIDNamesOnlyAnOpenConnection(t *testing.T) {
	listen := func() netip.AddrPort {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		return listener.Addr().(*net.TCPAddr).AddrPort()
	}
	server := listen()
	conn, err := net.Dial("tcp", server.String())
	if err != nil {
		t.Fatal(err)
	}
	client := conn.LocalAddr().(*net.TCPAddr).AddrPort()
	if uid, err := peerUID(client, server); err != nil || int(uid) != os.Getuid() {
		t.Errorf("got UID %d, %v", uid, err)
	}
	refused := func(what string, from netip.AddrPort) {
		if uid, err := peerUID(from, server); err == nil {
			t.Errorf("%s counts as UID %d", what, uid)
		}
	}
	refused("the same port on another address", netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), client.Port()))
	refused("a listener", listen())
	conn.Close()
	refused("a closed socket", client)
}
