# A teuthology site file, which ostler reads as it is.
lab_domain: example.test
lock_server: http://paddles.example.test/
archive_base: /srv/archive
reserve_machines: 5
fog:
  endpoint: http://fog.example.test/fog
  machine_types: [trial, smithi]
disable_targets:
  ansible_failure_patterns:
    smithi: &disks
      - 'Wanted \d+ disks? of .+ but only matched \d+'
    trial: *disks
