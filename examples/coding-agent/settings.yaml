# Standing rules for the hook. Without any, everything that it flags is denied or needs your yes.
policy:
  rules:
    - verdict: allow
      verbs: [egress]
      names: [docs.rs, docs.python.org, developer.mozilla.org]
      reason: Reading documentation needs no approval.
    - verdict: allow
      verbs: [delete-tree]
      names: [target, target/*, dist, dist/*, node_modules]
      despite: [irreversible]
      reason: A build makes it again.
    - verdict: deny
      verbs: [force-push, publish]
      reason: Only people rewrite history or publish a release.
