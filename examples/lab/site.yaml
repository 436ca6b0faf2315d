# The settings of a small lab that runs on one machine. From this folder:
#
#   ostler up --nodes 1 --config site.yaml --wait nodes.yaml job.yaml
#
# It needs ansible-playbook.

lab:
  reimage:
    trial:
      # A real lab would call FOG, MAAS or a script of its own here.
      command: [sh, -c, 'echo "installing $OSTLER_OS $OSTLER_OS_VERSION on $OSTLER_TARGET for $OSTLER_OWNER"']
      timeout: 1m
      parallel: 2

disable_targets:
  ansible_failure_patterns:
    trial:
      - 'Wanted \d+ disks? of .+ but only matched \d+'
