# The site's settings. `ostler config default` prints them all.
kubernetes:
  # true also needs the agent's cordon.yaml.
  cordon: false
