package web

import (
	"encoding/binary"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"
)

// accountOf says which account of this machine has sent a request. It is empty for a request from another machine.
//
// Browsers send a host's cookies to all of its ports, so any account here can come by a session's
// cookie by serving a page. A session therefore works only for the account whose browser began it.
func accountOf(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	own, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || !isTCP {
		return ""
	}
	server := netip.AddrPortFrom(own.AddrPort().Addr().Unmap(), own.AddrPort().Port())
	if !peer.Addr().IsLoopback() && peer.Addr() != server.Addr() {
		return ""
	}
	uid, err := socketOwner(peer, server)
	if err != nil {
		// A session that began with a known account never matches this.
		return "unknown"
	}
	return strconv.FormatUint(uint64(uid), 10)
}

// These three are the structures of sock_diag(7). Ports and addresses are in network byte order.
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	socketQuery struct {
		Header                      unix.NlMsghdr
		Family, Protocol, Extras, _ uint8
		States                      uint32
		ID                          socketID
	}
	socketReport struct {
		Header                                     unix.NlMsghdr
		Family, State, Timer, Retransmits          uint8
		ID                                         socketID
		Expires, ReadQueue, WriteQueue, UID, Inode uint32
	}
)

// socketOwner asks the kernel who has the TCP socket that is connected from one address to another.
// /proc/net/tcp would tell too, but only by listing every socket, and a server has one for each agent.
func socketOwner(from, to netip.AddrPort) (uid uint32, err error) {
	query := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: socketID{Cookie: ^uint64(0)}}
	if from.Addr().Is4() {
		query.Family = unix.AF_INET
	}
	query.Header = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(query.ID.SourcePort[:], from.Port())
	binary.BigEndian.PutUint16(query.ID.DestinationPort[:], to.Port())
	copy(query.ID.Source[:], from.Addr().AsSlice())
	copy(query.ID.Destination[:], to.Addr().AsSlice())

	report, err := askKernel(query)
	if err != nil {
		return 0, err
	}
	// A socket that its owner has closed has no inode, and the kernel then reports it as root's.
	if report.Header.Type != unix.SOCK_DIAG_BY_FAMILY || report.Inode == 0 || report.ID.DestinationPort != query.ID.DestinationPort {
		return 0, errors.New("no process has that socket open")
	}
	return report.UID, nil
}

func askKernel(query socketQuery) (report socketReport, err error) {
	request, err := binary.Append(nil, binary.NativeEndian, query)
	if err != nil {
		return report, err
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return report, err
	}
	defer func() { _ = unix.Close(fd) }()
	// The kernel has answered by the time that the write returns.
	_, err = unix.Write(fd, request)
	if err != nil {
		return report, err
	}
	reply := make([]byte, 1024)
	size, err := unix.Read(fd, reply)
	if err != nil {
		return report, err
	}
	_, err = binary.Decode(reply[:size], binary.NativeEndian, &report)
	return report, err
}
