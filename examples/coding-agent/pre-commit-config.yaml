repos:
  - repo: local
    hooks:
      - id: blastgate-scan
        name: credentials and dependencies
        entry: blastgate scan --staged
        language: system
        pass_filenames: false
        always_run: true
