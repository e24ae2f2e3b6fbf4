# `make package` runs nfpm in the folder that holds the staged tree, usr/, and the maintainer scripts.
name: agentapprovals
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: AgentApprovals maintainers <agentapprovals@localhost>
license: MIT
description: |-
  approval gate for AI agents
  An agent proposes, a person approves exact bytes, and a daemon that the agent
  cannot touch carries them out once. Run "sudo aactl setup" after installing.
recommends: [sudo, ca-certificates]
# Set-up runs useradd, and `aactl upstream add` runs setpriv. A git upstream runs git and ssh.
overrides:
  deb: {depends: [systemd, passwd, util-linux, git, openssh-client]}
  rpm: {depends: [systemd, shadow-utils, util-linux, git-core, openssh-clients]}
umask: 0o022
contents:
  - {src: usr, dst: /usr, type: tree}
  # Debian's zsh looks in site-functions only under /usr/local.
  - {src: usr/share/zsh/site-functions/_aactl, dst: /usr/share/zsh/vendor-completions/_aactl, packager: deb}
scripts:
  postinstall: postinstall
  preremove: preremove
  postremove: postremove
