# The Debian package. deploy/release runs nfpm in a folder where it has put these files.
name: ostler
arch: ${ARCH}
platform: linux
version: ${VERSION}
version_schema: none
maintainer: ${MAINTAINER}
section: admin
priority: optional
description: |-
  fleet manager for hardware labs, CI farms and clusters
  ostler runs jobs, services and virtual machines on a fleet, says why each
  failure happened and whose fault it was, and takes broken machines out of
  service. This package has the server, the agent and the command line.
depends: [passwd]
suggests: [ansible-core, libvirt-daemon-system, qemu-utils]

deb:
  compression: xz

scripts:
  postinstall: debian/postinst
  preremove: debian/prerm
  postremove: debian/postrm

contents:
  - {src: ostler, dst: /usr/bin/ostler, file_info: {mode: 0755}}
  - {src: debian/*.service, dst: /usr/lib/systemd/system/, file_info: {mode: 0644}}
  # Only systemd reads these, and they may hold a join token or a database's password.
  - {src: debian/ostler-server.default, dst: /etc/default/ostler-server, type: config, file_info: {mode: 0600}}
  - {src: debian/ostler-agent.default, dst: /etc/default/ostler-agent, type: config, file_info: {mode: 0600}}
  - {src: man/*, dst: /usr/share/man/man1/}
  - {src: completion.bash, dst: /usr/share/bash-completion/completions/ostler}
  - {src: completion.zsh, dst: /usr/share/zsh/vendor-completions/_ostler}
  - {src: completion.fish, dst: /usr/share/fish/vendor_completions.d/ostler.fish}
  - {src: doc/, dst: /usr/share/doc/ostler, type: tree}
