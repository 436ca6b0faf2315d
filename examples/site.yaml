# A site file for a small GPU cluster. `ostler config default` shows every setting.
#
#   ostler example site > site.yaml
#   ostler config check site.yaml
#   ostler example failures | ostler up --config site.yaml --wait -

nodes:
  gracePeriod: 2m

retention:
  scratch: 12h # long enough to look at last night's failures

blame:
  brake: {nodes: 1, percent: 10} # GPUs are too dear to lose many to a wrong verdict

retry:
  maxRetries: 3

health:
  command: [nvidia-smi, --list-gpus] # where it is not installed, no node is held
  interval: 1m

# These replace the built-in categories. The first rule that matches decides.
errorCategories:
  defaultCategory: uncategorised
  defaultSubcategory: ''
  categories:
    - name: oom
      blame: job
      action: Delete # its scratch folder has nothing to tell
      rules:
        - onConditions: [OOMKilled]
          hint: Ask for more memory.
        - onOutput: {pattern: 'CUDA out of memory'}
          subcategory: gpu
          hint: Use a smaller batch.

    - name: timeout
      blame: job
      rules:
        - onConditions: [DeadlineExceeded]
          hint: Save checkpoints, or allow more time.

    - name: hardware
      markDown: true # at once, so this trusts jobs not to print such lines without cause
      rules:
        - onOutput: {pattern: 'fallen off the bus|uncorrectable ECC error'}
          subcategory: gpu
          hint: Tell the cluster team.

    - name: data
      blame: job
      rules:
        # What the job wrote to the file that $OSTLER_TERMINATION_LOG names.
        - onTerminationMessage: {pattern: '(?i)input file not found'}
          subcategory: missing-input
          hint: Check the job's input path.

    - name: program
      rules:
        - onSignals: [SIGSEGV, SIGABRT, SIGBUS]
          subcategory: crash
        - containerName: main
          onExitCodes: {operator: NotIn, values: [137, 143]}
          subcategory: exit
