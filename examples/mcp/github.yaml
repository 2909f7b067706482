# GitHub's own server (github/github-mcp-server), with its default tool sets.
# Replace `acme` with your organisation, set GITHUB_TOKEN, and run `blastgate mcp accept --config github.yaml`.
servers:
  github:
    url: https://api.githubcopilot.com/mcp/
    headers:
      Authorization: Bearer ${GITHUB_TOKEN}
    # A branch is written owner/repo@branch. Whatever matches neither list asks.
    protected: ["*@main", "*@master", "*@release/*", "*/heads/*", "*@heads/*"]
    unprotected: ["acme/*@agent/*"]
    reads:
      - get_commit
      - get_file_contents
      - get_latest_release
      - list_branches
      - list_commits
      - list_pull_requests
      - list_releases
      - list_tags
      - pull_request_read
      - search_code
      - search_pull_requests
    tools:
      create_branch: &commit
        target: "{owner}/{repo}@{branch}"
        kind: branch
        # The history keeps what was there.
        reversibility: restorable
      create_or_update_file: *commit
      delete_file: *commit
      push_files:
        target: "{owner}/{repo}@{branch}"
        kind: branch
        reversibility: restorable
        count: files
        unit: files
        largest: 50
      create_pull_request:
        target: "{owner}/{repo}"
        kind: repository
        unit: pull requests
        reversibility: restorable
        unprotected: ["acme/*"]
      update_pull_request: &pull-request
        target: "{owner}/{repo}#{pullNumber}"
        kind: pull request
        unit: pull requests
        reversibility: restorable
        protection: protected
      merge_pull_request: *pull-request
