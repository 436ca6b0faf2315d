package web

import (
	"net"
	"net/netip"
	"os"
	"testing"
)

func TestSocketOwner(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Skipf("this machine has no such address: %v", err)
			}
			defer listener.Close()
			conn, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			from := netip.MustParseAddrPort(conn.LocalAddr().String())
			to := netip.MustParseAddrPort(conn.RemoteAddr().String())
			uid, err := socketOwner(from, to)
			if err != nil || int(uid) != os.Getuid() {
				t.Errorf("an open socket's owner is %d, %v", uid, err)
			}
			_ = conn.Close()
			uid, err = socketOwner(from, to)
			if err == nil {
				t.Errorf("a closed socket's owner is %d", uid)
			}
		})
	}
}
