package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ShedProgram unmaps the pages of the caller's program file, which come back as they are used. Starting up
// touches most of the one binary, of which an agent or a keeper then needs a small part, for months.
func ShedProgram() {
	maps, _ := os.ReadFile("/proc/self/smaps")
	program, _ := os.Readlink("/proc/self/exe")
	for _, m := range unchanged(string(maps), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(m.start), uintptr(m.end-m.start), unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uint64 }

// unchanged returns a file's read-only mappings that have no page of their own. One that a loader or a debugger has written to would lose that.
func unchanged(smaps, file string) (found []mapping) {
	var m mapping
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		} else if from, to, opens := strings.Cut(fields[0], "-"); opens {
			if m = (mapping{}); strings.HasPrefix(fields[1], "r-") && file != "" && strings.HasSuffix(line, " "+file+"\n") {
				m.start, _ = strconv.ParseUint(from, 16, 64)
				m.end, _ = strconv.ParseUint(to, 16, 64)
			}
		} else if fields[0] == "Swap:" || fields[0] == "Anonymous:" {
			if fields[1] != "0" {
				m = mapping{}
			} else if fields[0] == "Swap:" && 0 < m.start && m.start < m.end { // it is the later of the two
				found = append(found, m)
			}
		}
	}
	return found
}
