package diagnose

// Libvirt is what a hypervisor needs.
type Libvirt struct {
	URI     string
	Trouble Trouble // of connecting, and listing its domains
	Denied  bool    // this user may not connect
	Domains int
	QemuImg bool
	KVM     bool
}

func judgeLibvirt(l *Libvirt) (findings []Finding) {
	switch {
	case l == nil:
		return []Finding{found(Skipped, "no hypervisor was seen here; --libvirt URI checks a machine that is to be one")}
	case l.Denied:
		findings = append(findings, found(Failed, "%s", l.Trouble.Cause).try("run the agent, and this check, as root or in the group libvirt"))
	case l.Trouble.Remedy != "":
		findings = append(findings, found(Failed, "%s", l.Trouble.Cause).try("%s", l.Trouble.Remedy))
	case l.Trouble.Cause != "":
		findings = append(findings, found(Failed, "%s", l.Trouble.Cause).try("install libvirt with its QEMU driver, and start it: systemctl start libvirtd"))
	default:
		findings = append(findings, found(OK, "%s answers, and its domains number %d", l.URI, l.Domains))
	}
	if !l.QemuImg {
		findings = append(findings, found(Failed, "qemu-img is not installed, so no disk can be made").try("install qemu-utils"))
	}
	if !l.KVM {
		findings = append(findings, found(Warning, "KVM cannot be used, so guests are emulated, and slow").
			try("turn virtualisation on in the firmware, and let the agent's user open /dev/kvm"))
	}
	return findings
}
